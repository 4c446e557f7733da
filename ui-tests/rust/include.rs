henson::include_workflow!("missing.toml");
henson::include_workflow!("include.rs");
henson::include_workflow!("included.hwl");

fn main() {}
