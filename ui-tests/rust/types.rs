#[henson::workflow]
mod types {
    pub struct Grid;
    pub struct Mesh;

    #[pure]
    fn grid() -> Grid {
        Grid
    }

    #[pure]
    fn refine(_mesh: &Mesh) -> u32 {
        "many"
    }

    #[pure]
    fn consume(_grid: Grid) {}

    #[main]
    fn run() {
        let first = grid();
        refine(&first);
        consume(first);
        first.missing();
    }
}

#[henson::workflow]
mod references {
    #[main]
    fn run() {
        let mut values = vec![1.0, 2.0];
        let mut items = values.iter();
        values = vec![3.0];
        println!("{:?}", items.next());
    }
}

fn main() {}
