/// The root mean square distance of the heat from the middle, in cells.
pub fn rms_distance(u: &[f64]) -> f64 {
    let middle = (u.len() / 2) as f64;
    u.iter().enumerate().map(|(i, heat)| heat * (i as f64 - middle).powi(2)).sum::<f64>().sqrt()
}
