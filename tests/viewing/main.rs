//! The graph, traces, the replay and the editor. The pages run in headless Chromium.

mod browser;
mod editor;
mod graph;
mod progress;
mod replay;
mod saving;
mod servers;
mod traces;
