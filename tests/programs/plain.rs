//! Bodies that are ordinary Rust. `twice!` makes of each a workflow and a plain function, which must print the same.

macro_rules! twice {
    ($($(#[$kind:meta])? fn $name:ident($($parameter:tt)*) $(-> $result:ty)? { $($body:tt)* })*) => {
        #[henson::workflow]
        mod compiled {
            use super::types::*;
            $($(#[$kind])? fn $name($($parameter)*) $(-> $result)? { $($body)* })*
        }

        #[expect(clippy::needless_range_loop, clippy::mut_range_bound)]
        mod direct {
            use super::types::*;
            $(pub fn $name($($parameter)*) $(-> $result)? { $($body)* })*
        }
    };
}

mod types {
    pub use std::collections::BTreeMap;
    pub use std::f64::consts::PI;

    pub type Counter = std::sync::Mutex<u32>;

    pub const WIDTH: usize = 4;

    /// It has no `Clone`, so any needless copy is an error.
    #[derive(Debug)]
    pub struct Grid {
        pub name: String,
        pub cells: Vec<f64>,
    }

    pub struct Guard(pub i64);

    impl Drop for Guard {
        fn drop(&mut self) {
            henson::println!("dropped {}", self.0);
        }
    }

    pub enum Tree {
        Leaf(i64),
        Fork(Box<Tree>, Box<Tree>),
    }
}

twice! {
    #[pure]
    fn grid(length: usize, level: f64) -> Grid {
        Grid { name: format!("level {level}"), cells: vec![level; length] }
    }

    #[pure]
    fn mass(grid: &Grid) -> f64 {
        println!("weighing {}", grid.name);
        grid.cells.iter().sum()
    }

    #[pure]
    fn total(cells: &[f64]) -> f64 {
        cells.iter().sum()
    }

    #[pure]
    fn doubled(mut grid: Grid) -> Grid {
        grid.cells.iter_mut().for_each(|cell| *cell *= 2.0);
        grid
    }

    #[local]
    fn warm(grid: &mut Grid, amount: f64) {
        grid.cells[0] += amount;
    }

    #[local]
    fn fill(row: &mut [u8], value: u8) {
        row.fill(value);
    }

    #[pure]
    fn parse(text: &str) -> Result<i64, std::num::ParseIntError> {
        text.parse()
    }

    #[pure]
    fn bounds(cells: &[f64]) -> (f64, f64) {
        (cells[0], cells[cells.len() - 1])
    }

    #[pure]
    fn leaves(tree: &Tree) -> i64 {
        match tree {
            Tree::Leaf(value) => *value,
            Tree::Fork(left, right) => leaves(left) + leaves(right),
        }
    }

    #[pure]
    fn fork(left: Tree, right: Tree) -> Tree {
        Tree::Fork(left.into(), right.into())
    }

    #[pure]
    fn corner(sides: [u8; 2], scale: u16) -> [f64; 2] {
        sides.map(|side| f64::from(u16::from(side) * scale))
    }

    #[global]
    fn tally(counter: &Counter) {
        std::thread::sleep(std::time::Duration::from_millis(20));
        *counter.lock().unwrap() += 1;
    }

    #[flow]
    fn grow(depth: i64) -> Tree {
        if depth == 0 {
            return Tree::Leaf(1);
        }
        fork(grow(depth - 1), grow(depth - 1))
    }

    #[flow]
    fn quadrupled(grid: Grid) -> Grid {
        doubled(doubled(grid))
    }

    #[flow]
    fn warm_twice(grid: &mut Grid, other: &Grid, count: &mut i64) {
        warm(grid, mass(other));
        grid.cells[1] += other.cells[0];
        *count += 2;
    }

    #[flow]
    fn digits(text: &str) -> Result<(i64, bool), Box<dyn std::error::Error>> {
        let number = parse(text)?;
        if number < 0 {
            return Err("negative".into());
        }
        Ok((number, number % 2 == 0))
    }

    #[main]
    fn run() -> Result<(), Box<dyn std::error::Error>> {
        let mut first = grid(3, 1.5);
        let second = quadrupled(grid(WIDTH, 0.25));
        let mut count = 0;
        warm_twice(&mut first, &second, &mut count);
        println!("{} {:.2} {first:?} {count}", mass(&first), total(&second.cells) * PI);

        // Shadowing, in the same block and in an inner one.
        let count = format!("{count} times");
        {
            let count = count.len();
            println!("{count:>WIDTH$} {name}", name = second.name);
        }
        println!("{count}");
        let kind = if count.is_empty() { 1.0 } else { 2.5 };
        let (low, high) = bounds(&first.cells);
        let (mut low, mut high) = (high * kind, low);
        (low, high) = if kind > 1.0 { (high, low) } else { (low, high) };
        println!("{low} {high} {}", (low.sin() + high).max(0.0));

        let mut grids = Vec::new();
        for i in 0..5 {
            grids.push(grid(2, i as f64));
        }
        let mut sum = 0.0;
        for i in 0..grids.len() {
            sum += mass(&grids[i]) * grids[i].cells[1];
        }
        for each in &grids {
            if each.cells[0] > 2.0 {
                break;
            }
            sum += mass(each);
        }
        warm(&mut grids[1], sum);
        let Grid { name, cells } = grids.remove(1);
        println!("{sum} {name} {} {cells:?}", total(&cells));

        let mut image: Vec<u8> = vec![0; 3 * WIDTH];
        for row in 0..3 {
            fill(&mut image[row * WIDTH..(row + 1) * WIDTH], row as u8 + 1);
        }
        image.reverse();
        image.push(9);
        let mut seen: BTreeMap<u8, u32> = BTreeMap::new();
        for &pixel in image.iter() {
            *seen.entry(pixel).or_default() += 1;
        }
        let most = seen.values().copied().max().unwrap_or(0);
        match seen.get(&9) {
            Some(most) if *most > 0 => println!("{image:?} has {most} nine"),
            _ => println!("none"),
        }
        let squares: Vec<f64> = (1..=most).map(|most| f64::from(most * most)).collect();
        let Some(last) = squares.last().copied() else { panic!("empty") };
        println!("{most} {last} {}", total(&squares[1..]));

        let mut least = f64::MAX;
        for i in 0..4 {
            least = least.min(total(&squares[i..]));
        }
        println!("{least}");

        let mut scale: u16 = 2;
        for _ in 0..scale {
            scale = 7;
        }
        let offset = !5_u32;
        let shifted = move |x: u32| x + offset;
        println!("{} {}", total(&corner([1, 2], scale)) + corner([3, 4], 1)[1], shifted(1));

        let counter = Counter::new(0);
        tally(&counter);
        println!("{} {counter:?}", mass(&second));

        let (number, is_even) = digits("42")?;
        let half: i32 = "21".parse()?;
        assert!(is_even && number == 2 * half as i64, "{number} is odd");
        let mut left = leaves(&grow(6));
        while left > 10 {
            let _outer = Guard(left);
            {
                let (_first, moved, _last) = (Guard(1), Guard(2), Guard(3));
                drop(moved);
            }
            left /= 3;
            println!("next {left}");
        }
        println!("{left}");
        let names: Vec<_> = grids.into_iter().map(|grid| grid.name).collect();
        println!("{}", names.join(", "));
        let total = |cells: &[f64]| cells[0];
        println!("{}", total(&first.cells));
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    if std::env::args().any(|word| word == "direct") {
        direct::run().unwrap();
        return std::process::ExitCode::SUCCESS;
    }
    compiled::main()
}
