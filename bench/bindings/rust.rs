//! Prints the nanoseconds of the smallest streaming call: the best of many medians.

use rnn::{CallFlags, Cell, Direction, Engine, Model, Options, Plan, Result, Session};
use std::time::Instant;

const ROUNDS: usize = 200;
const GROUPS: usize = 21;
const CALLS: usize = 1000;

fn time_group(session: &mut Session) -> Result<f64> {
    let mut output = [0.0];
    let start = Instant::now();
    for _ in 0..CALLS {
        session.execute(1, 1, &[0.25], &mut output, CallFlags::CONTINUE)?;
    }
    Ok(start.elapsed().as_nanos() as f64 / CALLS as f64)
}

fn main() -> Result<()> {
    let mut model = Model::new(1)?;
    model.add_recurrent(Cell::Lstm, 1, Direction::Forward)?;
    model.initialize_weights(1)?;
    let plan = Plan::with_options(&Engine::cpu()?, &model, Options::new().threads(1))?;
    let mut session = Session::new(&plan)?;

    let mut best = f64::INFINITY;
    for _ in 0..ROUNDS {
        let mut times = [0.0; GROUPS];
        for time in &mut times {
            *time = time_group(&mut session)?;
        }
        times.sort_by(f64::total_cmp);
        best = best.min(times[GROUPS / 2]);
    }
    println!("{best:.0}");
    Ok(())
}
