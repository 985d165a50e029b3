use crate::*;
use std::thread;

const _: () = {
    const fn moves<T: Send>() {}
    const fn is_shared<T: Send + Sync>() {}
    moves::<(Session, Optimizer)>();
    is_shared::<(Engine, Model, Plan, Record, Tensor, TensorView, Error)>();
};

#[test]
fn each_thread_gets_its_own_results_and_errors() -> Result<()> {
    let plan = &Plan::new(&Engine::cpu()?, &halving_model()?)?;
    thread::scope(|scope| {
        for count in 2..6 {
            let mut session = Session::new(plan).unwrap();
            let input = vec![count as f32; count];
            scope.spawn(move || {
                for _ in 0..500 {
                    assert_eq!(
                        session.run(1, count, &input, CallFlags::NONE).unwrap(),
                        input
                    );
                    let refused = session.run(1, 1, &input, CallFlags::NONE);
                    assert_invalid(refused, &format!("input_count is {count};"));
                }
            });
        }
    });
    Ok(())
}

#[test]
fn a_call_never_sees_half_of_a_change_of_weights() -> Result<()> {
    let (halving, mut doubled) = (halving_model()?, halving_model()?);
    doubled.set_weights(0, 0, Role::InputWeights, Convention::PyTorch, &[2.0])?;
    doubled.set_weights(0, 0, Role::HiddenWeights, Convention::PyTorch, &[1.0])?;
    let mut session = session_with(&halving, Options::new().training(true))?;
    let plan = session.plan().clone();
    thread::scope(|scope| {
        let changer = scope.spawn(|| {
            for model in [&doubled, &halving].repeat(5000) {
                if let Err(error) = plan.set_weights(model) {
                    assert_eq!(error.kind(), ErrorKind::Busy);
                }
            }
        });
        while !changer.is_finished() {
            match session.run(2, 1, &[2.0, 1.0], CallFlags::NONE) {
                Ok(output) => assert!(output == [2.0, 2.0] || output == [4.0, 6.0], "{output:?}"),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Busy),
            }
        }
    });
    Ok(())
}
