//! The graph as SVG. The pages find nodes and arcs in it by their `data-` attributes.

use super::layout::{Point, Rect, Route, lay_out};
use crate::view::text::{escaped, wrap};
use henson_build::{Error, Result};
use henson_core::graph::{Arc, ArcKind, Graph, Kind, Node, NodeId};
use henson_core::types::Effect;
use unicode_width::UnicodeWidthStr;

const STYLE: &str = include_str!("../../../pages/graph.css");
const MAX_NODES: usize = 10_000;
/// The width of a character in the common monospaced fonts, at each of the style sheet's two sizes.
const LETTER: f64 = 7.25;
const SMALL_LETTER: f64 = 6.35;
const LINE: f64 = 15.0;
/// A label has at most this many lines of this many letters. Its tooltip has all of it.
const LINES: usize = 3;
const COLUMNS: usize = 46;
/// The height of a replay's gauge.
const GAUGE: f64 = 24.0;

/// What a picture is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose<'a> {
    /// A standalone file, which has a legend.
    File,
    /// The replay page, in which the marked nodes have room for a gauge.
    Replay(&'a [bool]),
    Editor,
}

pub fn draw(graph: &Graph, purpose: Purpose) -> Result<String> {
    if graph.nodes.len() > MAX_NODES {
        let message =
            format!("the graph has {} nodes, and a picture at most {MAX_NODES}", graph.nodes.len());
        return Err(Error::new(message).help("`henson graph` writes DOT of any size"));
    }
    let has_gauge = |id: NodeId| matches!(purpose, Purpose::Replay(gauged) if gauged[id]);
    let texts: Vec<_> = graph.nodes.iter().map(|node| wrap(&node.label, COLUMNS, LINES)).collect();
    let names: Vec<_> =
        graph.arcs.iter().map(|arc| wrap(&arc.names.join(", "), 28, 1).concat()).collect();
    let face = |(id, lines): (NodeId, &Vec<String>)| {
        let width = lines.iter().map(|line| line.width()).max().unwrap_or(0) as f64 * LETTER + 30.0;
        let height = lines.len() as f64 * LINE + 12.0;
        if has_gauge(id) { [width.max(210.0), height + GAUGE] } else { [width, height] }
    };
    let faces: Vec<_> = texts.iter().enumerate().map(face).collect();
    let widths: Vec<_> = names.iter().map(|names| names.width() as f64 * SMALL_LETTER).collect();
    let layout = lay_out(graph, &faces, &widths);

    let node = |id: NodeId| {
        let node = &graph.nodes[id];
        let rect = layout.nodes[id];
        let face = layout.faces[id];
        let (class, outline) = match node.kind.is_block() {
            true => ("block".into(), frame(node.kind, rect, face)),
            false => (format!("node {}", node.effect.name()), shape(node.effect, node.kind, rect)),
        };
        let gauge = Rect {
            x: face.x + 12.0,
            y: face.y + face.height - GAUGE - 4.0,
            width: face.width - 24.0,
            height: GAUGE,
        };
        let gauge = if has_gauge(id) {
            format!("<svg class=\"gauge\" {}/>", bounds_attributes(gauge))
        } else {
            String::new()
        };
        let kind = node.kind.name();
        let title = escaped(&node.label);
        let label = label(node, &texts[id], face);
        format!(
            "<g class=\"{class} {kind}\" data-node=\"{id}\"><title>{title}</title>{outline}{label}{gauge}</g>\n"
        )
    };
    let (blocks, others): (Vec<_>, Vec<_>) =
        (0..graph.nodes.len()).partition(|&id| graph.nodes[id].kind.is_block());
    let mut body: String = blocks.into_iter().map(node).collect();
    body.extend(
        graph
            .arcs
            .iter()
            .zip(&layout.routes)
            .zip(&names)
            .map(|((each, route), names)| arc(each, route, names)),
    );
    body.extend(others.into_iter().map(node));
    let [mut width, mut height] = layout.size;
    if purpose == Purpose::File {
        body += &legend(height);
        width = width.max(410.0);
        height += 30.0;
    }
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"graph\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\">\n\
         <style>{STYLE}</style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n{body}</svg>\n"
    ))
}

fn bounds_attributes(Rect { x, y, width, height }: Rect) -> String {
    format!("x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\"")
}

/// A block's first word is in bold, and so is what a node calls.
fn label(node: &Node, lines: &[String], face: Rect) -> String {
    let x = face.x + face.width / 2.0;
    let line = |(index, line): (usize, &String)| {
        let bold = match node.kind.is_block() {
            true => line.split(' ').next().filter(|_| index == 0),
            false => Some(node.name.as_str()).filter(|name| !name.is_empty()),
        };
        let call = |name: &str| {
            let at = line.find(&format!("{name}(")).filter(|_| !node.kind.is_block());
            at.or(line.starts_with(name).then_some(0)).map(|at| (at, at + name.len()))
        };
        let text = match bold.and_then(call) {
            Some((start, end)) => {
                let [before, name, after] =
                    [&line[..start], &line[start..end], &line[end..]].map(escaped);
                format!("{before}<tspan>{name}</tspan>{after}")
            }
            None => escaped(line),
        };
        format!("<text x=\"{x:.1}\" y=\"{:.1}\">{text}</text>", face.y + 17.5 + index as f64 * LINE)
    };
    lines.iter().enumerate().map(line).collect()
}

/// Draws a block's frame. One whose items run side by side looks like a stack of sheets.
fn frame(kind: Kind, rect: Rect, face: Rect) -> String {
    let sheet = |class: &str, rect: Rect| {
        format!("<rect class=\"{class}\" {} rx=\"7\"/>", bounds_attributes(rect))
    };
    let offsets: &[f64] = if matches!(kind, Kind::Fan | Kind::Pipe) { &[5.0, 2.5] } else { &[] };
    let stack = offsets
        .iter()
        .map(|offset| sheet("sheet", Rect { x: rect.x + offset, y: rect.y + offset, ..rect }));
    let head = Rect {
        x: rect.x + 1.0,
        y: rect.y + 1.0,
        width: rect.width - 2.0,
        height: face.height - 1.0,
    };
    stack.chain([sheet("shape", rect), sheet("head", head)]).collect()
}

/// Draws a node: round if pure, with cut corners if local, and square if global. A puppet has bars
/// at its sides.
fn shape(effect: Effect, kind: Kind, rect: Rect) -> String {
    let Rect { x, y, width, height } = rect;
    let outline = match effect {
        Effect::Pure => format!("<rect class=\"shape\" {} rx=\"13\"/>", bounds_attributes(rect)),
        Effect::Global => format!("<rect class=\"shape\" {}/>", bounds_attributes(rect)),
        Effect::Local => {
            let across = width - 18.0;
            let half = height / 2.0;
            format!(
                "<path class=\"shape\" d=\"M{x:.1} {:.1}l9 -{half}h{across:.1}l9 {half}l-9 {half}h-{across:.1}z\"/>",
                y + half
            )
        }
    };
    let bars = format!(
        "<path class=\"bars\" d=\"M{:.1} {:.1}v{2}m{3:.1} 0v-{2}\"/>",
        x + 6.0,
        y + 4.0,
        height - 8.0,
        width - 12.0
    );
    if kind == Kind::Puppet { outline + &bars } else { outline }
}

fn arc(Arc { from, to, kind, .. }: &Arc, route: &Route, names: &str) -> String {
    let class = format!("{kind:?}").to_lowercase();
    let [x, y] = route.label;
    let line = arrow(&route.points, *kind);
    let names = escaped(names);
    format!(
        "<g class=\"arc {class}\" data-from=\"{from}\" data-to=\"{to}\">{line}<text x=\"{x:.1}\" y=\"{y:.1}\">{names}</text></g>\n"
    )
}

/// A line through `points` with round corners, and its head.
fn arrow(points: &[Point], kind: ArcKind) -> String {
    let is_level = |a: Point, b: Point| (a[1] - b[1]).abs() < 0.3;
    let mut corners: Vec<Point> = Vec::new();
    for &point in points {
        match corners[..] {
            [.., last] if is_level(last, point) && (last[0] - point[0]).abs() < 0.5 => continue,
            [.., before, last] if is_level(before, last) == is_level(last, point) => {
                _ = corners.pop()
            }
            _ => {}
        }
        corners.push(point);
    }
    let [.., before, end] = corners[..] else { return String::new() };
    // The point at most `distance` from `from`, and at most half way to `to`.
    let towards = |from: Point, to: Point, distance: f64| {
        let length = (to[0] - from[0]).hypot(to[1] - from[1]).max(0.01);
        [0, 1]
            .map(|axis| from[axis] + (to[axis] - from[axis]) * distance.min(length / 2.0) / length)
    };
    let show = |[x, y]: Point| format!("{x:.1} {y:.1}");
    let bend = |three: &[Point]| {
        let [into, out] = [three[0], three[2]].map(|other| show(towards(three[1], other, 6.0)));
        format!("L{into}Q{} {out}", show(three[1]))
    };
    let base = towards(end, before, if kind == ArcKind::Transfer { 10.0 } else { 7.0 });
    let wing = |side: f64| {
        show([base[0] + side * (end[1] - base[1]), base[1] + side * (end[0] - base[0])])
    };
    let start = show(corners[0]);
    let bends = corners.windows(3).map(bend).collect::<String>();
    format!(
        "<path class=\"line\" d=\"M{start}{bends}L{}\"/><path class=\"tip\" d=\"M{}L{}L{}z\"/>",
        show(base),
        show(end),
        wing(0.5),
        wing(-0.5)
    )
}

fn legend(y: f64) -> String {
    let entries = Effect::ALL.map(|effect| (effect, Kind::Step, effect.name()));
    let entry = |(index, (effect, kind, name)): (usize, (Effect, Kind, &str))| {
        let rect = Rect { x: 16.0 + index as f64 * 72.0, y, width: 64.0, height: 20.0 };
        let class = effect.name();
        let shape = shape(effect, kind, rect);
        format!(
            "<g class=\"node {class}\">{shape}<text x=\"{}\" y=\"{:.1}\">{name}</text></g>",
            rect.x + 32.0,
            y + 14.0
        )
    };
    let entries = entries.into_iter().chain([(Effect::Global, Kind::Puppet, "puppet")]);
    let nodes: String = entries.enumerate().map(entry).collect();
    let transfer = arrow(&[[306.0, y + 10.0], [338.0, y + 10.0]], ArcKind::Transfer);
    format!(
        "<g class=\"legend\">{nodes}<g class=\"arc transfer\">{transfer}<text x=\"343\" y=\"{:.1}\">transfer</text></g></g>\n",
        y + 14.0
    )
}
