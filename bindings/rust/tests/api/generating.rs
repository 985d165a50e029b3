use crate::sessions::ALLOCATIONS;
use crate::*;

const NONE: CallFlags = CallFlags::NONE;

/// Each row has the probabilities of the tokens that follow one token.
fn bigram_session() -> Result<Session> {
    let mut model = Model::new(1)?;
    model.add_embedding(3, 3)?;
    let scores = [0.1, 0.5, 0.4, 0.4, 0.35, 0.25, 0.2, 0.2, 0.6].map(f32::ln);
    model.set_weights(0, 0, Role::EmbeddingWeights, Convention::PyTorch, &scores)?;
    session_with(&model, Options::new().threads(1))
}

/// A token's score is its bias, less the number of times that it has been read.
fn counting_session() -> Result<Session> {
    let mut model = Model::new_graph()?;
    model.add_input("token", ElementType::S64, Some(&[]))?;
    model.add_input("bias", ElementType::F32, Some(&[Some(3)]))?;
    model.add_input("counts", ElementType::F32, Some(&[Some(3)]))?;
    let identity = [1f32, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
    model.add_constant(
        "identity",
        &*TensorView::wrap(&Engine::cpu()?, &identity, &[3, 3])?,
    )?;
    model.add_node("Gather", &["identity", "token"], &["one_hot"], "")?;
    model.add_node("Add", &["counts", "one_hot"], &["next"], "")?;
    model.add_node("Sub", &["bias", "next"], &["scores"], "")?;
    model.add_output("scores", ElementType::F32, None)?;
    model.add_output("next", ElementType::F32, None)?;
    model.carry("next", "counts")?;
    let mut session = session_with(&model, Options::new())?;
    session.set_sampling(Sampling::new().temperature(0.0))?;
    Ok(session)
}

fn biased(session: &mut Session) -> Result<Bindings<'_>> {
    session.bind().input("bias", &[0.5f32, 0.25, 0.0], &[3])
}

#[test]
fn each_setting_can_leave_only_the_likeliest_token() -> Result<()> {
    let (mut session, plain) = (bigram_session()?, Sampling::new());
    for sampling in [plain.temperature(0.0), plain.top_k(1), plain.top_p(0.1)] {
        session.set_sampling(sampling)?;
        assert_eq!(
            session.generate(&[2, 0], 20, None, NONE)?,
            [1, 0].repeat(10)
        );
        assert_eq!(session.generate(&[0], 20, Some(0), NONE)?, [1, 0]);
    }
    Ok(())
}

#[test]
fn a_seed_gives_one_text() -> Result<()> {
    let mut session = bigram_session()?;
    let unset = session.generate(&[0], 40, None, NONE)?;
    for seed in [0, u64::MAX, 0] {
        session.set_sampling(Sampling::new().seed(seed))?;
        assert_eq!(session.generate(&[0], 40, None, NONE)? == unset, seed == 0);
    }
    Ok(())
}

#[test]
fn generating_into_a_slice_allocates_nothing() -> Result<()> {
    let mut session = bigram_session()?;
    session.set_sampling(Sampling::new().temperature(0.0))?;
    session.reserve(1, 1)?;
    let (mut tokens, before) = ([7; 4], ALLOCATIONS.get());
    assert_eq!(session.generate_into(&[0], &mut tokens, Some(0), NONE)?, 2);
    assert!(before > 0 && ALLOCATIONS.get() == before);
    assert_eq!(tokens, [1, 0, -1, -1]);
    Ok(())
}

#[test]
fn a_beam_ranks_the_sequences_that_are_possible() -> Result<()> {
    let (mut session, search) = (bigram_session()?, BeamSearch::new(9).stop_token(2));
    let all = session.beam_search(&[0], 2, search.results(9), NONE)?;
    let tokens: Vec<_> = all.iter().map(|found| &found.tokens[..]).collect();
    assert_eq!(
        tokens,
        [
            &[2][..],
            &[1, 0],
            &[1, 1],
            &[1, 2],
            &[0, 1],
            &[0, 2],
            &[0, 0]
        ]
    );
    let chances: Vec<_> = all
        .iter()
        .map(|found| found.log_probability.exp())
        .collect();
    assert_close(&chances, &[0.4, 0.2, 0.175, 0.125, 0.05, 0.04, 0.01]);
    assert_eq!(
        session.beam_search(&[0], 2, search.length_penalty(1.0), NONE)?,
        all[1..2]
    );
    Ok(())
}

#[test]
fn a_graph_generates_with_what_is_bound() -> Result<()> {
    let mut session = counting_session()?;
    assert_eq!(
        biased(&mut session)?.generate(&[0], 4, None, NONE)?,
        [1, 2, 0, 1]
    );
    for (flags, next) in [(CallFlags::CONTINUE, 2), (NONE, 0)] {
        let mut token = [-1];
        biased(&mut session)?.generate_into(&[1], &mut token, None, flags)?;
        assert_eq!(token, [next]);
    }
    let best =
        biased(&mut session)?.beam_search(&[2], 1, BeamSearch::new(2), CallFlags::CONTINUE)?;
    let total: f32 = [0.5, -0.75, -1.0].map(f32::exp).iter().sum();
    assert_eq!(best[0].tokens, [0]);
    assert_close(&[best[0].log_probability], &[0.5 - total.ln()]);
    Ok(())
}

#[test]
fn generating_reads_no_binding_that_was_leaked() -> Result<()> {
    type Call = fn(&mut Session) -> Result<()>;
    let calls: [Call; 3] = [
        |session| session.generate(&[0], 1, None, NONE).map(drop),
        |session| session.generate_into(&[0], &mut [0], None, NONE).map(drop),
        |session| {
            session
                .beam_search(&[0], 1, BeamSearch::new(1), NONE)
                .map(drop)
        },
    ];
    let mut session = counting_session()?;
    for call in calls {
        let bias = vec![0f32; 3];
        std::mem::forget(session.bind().input("bias", &bias, &[3])?);
        drop(bias);
        assert_refused(call(&mut session), ErrorKind::InvalidState, "is not bound");
    }
    Ok(())
}

#[test]
fn wrong_arguments_are_named() -> Result<()> {
    let mut session = bigram_session()?;
    assert_invalid(
        session.set_sampling(Sampling::new().top_p(0.0)),
        "top_p is 0",
    );
    assert_invalid(session.generate(&[], 1, None, NONE), "prompt_count is 0");
    assert_invalid(session.generate(&[0], 1, Some(3), NONE), "stop_token is 3");
    let too_many = BeamSearch::new(2).results(3);
    assert_invalid(
        session.beam_search(&[0], 1, too_many, NONE),
        "result_count is 3",
    );
    assert_refused(
        session.generate(&[0], usize::MAX, None, NONE),
        ErrorKind::OutOfMemory,
        "no memory",
    );
    Ok(())
}
