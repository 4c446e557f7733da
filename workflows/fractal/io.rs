pub fn write_pgm(path: &str, width: usize, height: usize, pixels: &[u8]) -> std::io::Result<()> {
    std::fs::write(path, [format!("P5\n{width} {height}\n255\n").as_bytes(), pixels].concat())
}
