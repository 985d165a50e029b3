//! A user's program, for check-package.

use rnn::{CallFlags, Engine, Model, Options, Plan, Session};

fn main() -> rnn::Result<()> {
    let model = Model::load("pronounce.safetensors")?;
    let plan = Plan::with_options(&Engine::cpu()?, &model, Options::new().threads(1))?;
    for score in Session::new(&plan)?.run_tokens(6, 1, &[10, 13, 8, 6, 7, 19], CallFlags::NONE)? {
        println!("{score:.8e}");
    }
    Ok(())
}
