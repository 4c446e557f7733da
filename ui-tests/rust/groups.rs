#[henson::workflow]
mod groups {
    #[puppet(writes = ["t: i32", "t: i32", "names: [str]"])]
    fn first() {}

    #[puppet(writes = ["t: f64"], args = "$n(")]
    fn unclosed();

    #[puppet(reads = ["t: f64"])]
    fn second() {}

    #[puppet(effect = "pure", stdout = "log")]
    fn quick() {}

    #[puppet]
    fn no_sources();

    #[flow]
    fn forward(x: i32) {
        send(consumer, x);
    }

    #[group]
    fn producer() {
        first.proceed();
        second.proceed();
        first(1);
        let _ = quick.result();
        quick.signal_stop();
        while quick {}
        let x = 1;
        send(consumer, x);
        send(consumr, x);
        send(producer, x);
        send(idle, x + 1);
        send(idle, x);
        let x = 1.5;
        send_async(consumer, x);
    }

    #[group]
    fn consumer() {
        while receive(producer) {}
        while receive(idle) {}
    }

    #[group]
    fn idle() {}

    #[group]
    fn idle() {}
}

fn main() {}
