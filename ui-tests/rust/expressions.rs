#[henson::workflow]
mod expressions {
    #[derive(Clone)]
    pub struct Grid;

    #[pure]
    fn grid() -> Grid {
        Grid
    }

    #[local]
    fn blend(_into: &mut Grid, _from: &Grid) {}

    #[local]
    fn scale(_values: &mut [f64]) {}

    #[pure]
    fn pair() -> (i32, i32) {
        (1, 2)
    }

    #[global]
    fn nothing() {}

    #[local]
    fn renames(_name: &mut str) {}

    #[pure(command = ["true"])]
    fn command(#[out] code: &mut i32);

    #[global(workdir = "here")]
    fn no_folder() {}

    #[pure]
    fn sized(#[computed(pair())] _n: i32) {}

    #[main]
    fn run(#[param(default = "text")] word: &str) {
        let mut count = 1;
        let mut whole = vec![1, 2];
        let mut one = grid();
        let _ = -word;
        let _ = word as f64;
        let _ = word + word;
        let _ = count[0];
        let _ = [[1], [2]];
        let _ = [];
        let _ = pair();
        let _ = nothing();
        let _ = skip();
        let _ = zeros(count, 3);
        let _ = pop(jobs);
        let _ = receive(world);
        let (_a, _b) = count;
        count = 0.5;
        count;
        42;
        scale(&mut whole);
        scale(concat([1.0], 2.0));
        blend(&mut one, &one);
        push(jobs, one);
        stop(grid);
        stop(nobody);
        skip();
        println!("{count:q} {word:99999} }");
        println!("{count}", count);
        for _ in count {}
        for _ in 0.. {}
        #[fan(commutative = ["count"])]
        for _ in 0..3 {}
    }
}

fn main() {}
