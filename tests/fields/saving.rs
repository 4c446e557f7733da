//! Saving and loading fields in each language.

use henson_tests::{Case, Mpi};

#[test]
fn flat_code_reads_and_writes_the_blocks_of_a_field() {
    let simulation = r#"
        #include <henson/context.h>
        #include <henson/data.h>
        #include <stdio.h>
        int main(void) {
          int u[4][4], v[2] = {20, 21};
          for (int k = 0; k < 16; k++) u[k / 4][k % 4] = k;
          for (int t = 0; t < 3; t++) {
            if (t == 0) henson_save_field("u", v, .dims = 2, .shape = {1, 2}, .start = {2, 0}, .block = 7);
            if (t < 2) henson_save_field("u", &u[0][0], .dims = 2, .shape = {4, 4}, .ghosts = {1, 1}, .start = {0, 0});
            henson_yield();
            printf("%d %d %d %d\n", u[1][0], u[1][1], u[2][2], v[1]);
            u[2][1] += 100;
          }
        }"#;
    let analysis = r#"
        #include <henson/context.h>
        #include <henson/data.h>
        #include <stdio.h>
        int main(void) {
          void* cells;
          size_t size, count, stride;
          henson_load_array("u", &cells, &size, &count, &stride);
          for (int* u = cells; !henson_stop(); henson_yield()) {
            printf("kept %d\n", u[2]);
            u[0]++;
          }
        }"#;
    let workflow = r#"
        sim = ./sim
            writes = ["u: [i32]"]
        analysis = ./analysis

        world:
            for t in 0..3:
                sim
                analysis
                u[len(u) - 1] = -t
                print("{len(u)} {sum(u)}")
            stop(sim)
        "#;
    let case = Case::new(&[("sim.c", simulation), ("analysis.c", analysis), ("w.hwl", workflow)]);
    case.build("w.hwl", Mpi::None).run("").prints(
        "
        kept 9
        6 51
        4 6 10 0
        kept 109
        4 121
        4 7 -1 0
        kept 209
        4 221
        4 8 -2 0
        ",
    );
}
