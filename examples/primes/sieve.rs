//! The step of primes.hwl.

fn count_primes(start: u64, end: u64) -> u64 {
    let is_prime = |n: &u64| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    (start.max(2)..end).filter(is_prime).count() as u64
}
