fn main() {
    henson_build::compile("src/main.rs");
}
