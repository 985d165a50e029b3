//! Prints samples of the smallest streaming call's nanoseconds, for as many seconds as given.

use rnn::{CallFlags, Cell, Direction, Engine, Model, Options, Plan, Session};
use std::time::Instant;

const CALLS: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seconds: f64 = std::env::args().nth(1).ok_or("expected SECONDS")?.parse()?;
    let mut model = Model::new(1)?;
    model.add_recurrent(Cell::Lstm, 1, Direction::Forward)?;
    model.initialize_weights(1)?;
    let plan = Plan::with_options(&Engine::cpu()?, &model, Options::new().threads(1))?;
    let mut session = Session::new(&plan)?;

    let mut output = [0.0];
    let clock = Instant::now();
    while clock.elapsed().as_secs_f64() < seconds {
        let start = Instant::now();
        for _ in 0..CALLS {
            session.execute(1, 1, &[0.25], &mut output, CallFlags::CONTINUE)?;
        }
        println!("{}", start.elapsed().as_nanos() as f64 / CALLS as f64);
    }
    Ok(())
}
