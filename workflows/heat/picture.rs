//! Pictures of the temperature field.

/// Red, green and blue for each temperature: black at 0, through red and yellow, to white at 1.4.
pub fn colour(u: &[f64]) -> Vec<u8> {
    let channels = |u: &f64| [0.0, 1.0, 2.0].map(|start| (255.0 * (u / 1.4 * 3.0 - start)) as u8);
    u.iter().flat_map(channels).collect()
}

pub fn write_ppm(path: &str, n: usize, pixels: &[u8]) -> std::io::Result<()> {
    std::fs::write(path, [format!("P6\n{n} {n}\n255\n").as_bytes(), pixels].concat())
}
