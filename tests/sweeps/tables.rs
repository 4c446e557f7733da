//! Tables, results and the functions on text.
