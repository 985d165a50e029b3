use crate::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Arc;
use std::thread;

/// Large enough for threads. With eight, two are left to it whatever other tests run.
fn wide_session(threads: usize) -> Result<Session> {
    let mut model = Model::new(1)?;
    model.add_recurrent(Cell::Mgu, 128, Direction::Forward)?;
    model.initialize_weights(1)?;
    session_with(&model, Options::new().threads(threads))
}

fn run(session: &mut Session) -> Result<Vec<f32>> {
    session.run(32, 32, &[0.5; 1024], CallFlags::NONE)
}

#[test]
fn any_pool_gives_the_same_numbers() -> Result<()> {
    type Pool = fn(usize, &(dyn Fn() + Sync));
    let pools: [Pool; 5] = [
        |count, task| thread::scope(|scope| (0..count).for_each(|_| drop(scope.spawn(task)))),
        |count, task| (0..count).for_each(|_| task()),
        |count, task| (0..100 * count).for_each(|_| task()),
        |_, _| panic!("before any task"),
        |_, task| {
            thread::scope(|scope| {
                scope.spawn(task);
                panic!("during a task")
            })
        },
    ];
    let right = run(&mut wide_session(1)?)?;
    for pool in pools {
        let (mut session, asked) = (wide_session(8)?, Arc::new(AtomicUsize::new(0)));
        let noted = Arc::clone(&asked);
        let noting = move |count, task: &(dyn Fn() + Sync)| {
            noted.store(count, Relaxed);
            pool(count, task)
        };
        session.set_thread_pool(noting, 2)?;
        assert_invalid(session.set_thread_pool(pool, 0), "threads");
        let mut moved = Box::new(session);
        assert_eq!(run(&mut moved)?, right);
        assert_eq!((asked.load(Relaxed), Arc::strong_count(&asked)), (2, 2));
        moved.remove_thread_pool()?;
        assert_eq!(Arc::strong_count(&asked), 1);
        assert_eq!(run(&mut moved)?, right);
    }
    Ok(())
}

#[test]
fn a_session_works_in_the_callers_scratch() -> Result<()> {
    let mut session = wide_session(1)?;
    let right = run(&mut session)?;
    session.set_scratch(vec![0; session.plan().scratch_bytes(32, 32)?])?;
    assert_eq!(run(&mut session)?, right);
    let memory = session.take_scratch()?.unwrap();
    assert!(memory.iter().any(|&byte| byte != 0));

    for byte_count in [0, 64] {
        session.set_scratch(vec![0; byte_count])?;
        assert_refused(
            run(&mut session),
            ErrorKind::InvalidState,
            "bytes of scratch",
        );
    }
    session.take_scratch()?;
    assert_eq!(session.take_scratch()?, None);
    assert_eq!(run(&mut session)?, right);
    Ok(())
}
