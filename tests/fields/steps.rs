//! Shaped arrays as parameters of steps.
