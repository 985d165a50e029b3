use crate::*;

const TWO_STEPS: [f32; 4] = [0.6, 0.4, 0.6, 0.4];

#[test]
fn the_likeliest_labels_need_not_be_those_of_the_likeliest_path() -> Result<()> {
    let scores = Scores::new(2, 1, 2, &TWO_STEPS).flags(CallFlags::PROBABILITIES);
    let (path, labels) = (scores.ctc_decode(0, None)?, scores.ctc_decode(0, Some(2))?);
    assert!(path[0].tokens.is_empty() && labels[0].tokens == [1]);
    let chances = [&path[0], &labels[0]].map(|found| found.log_probability.exp());
    assert_close(&chances, &[0.36, 0.64]);
    assert_eq!(scores.ctc_decode(1, None)?[0].tokens, [0]);
    Ok(())
}

#[test]
fn ctc_gives_its_gradient_apart_or_in_place() -> Result<()> {
    let (mut scores, mut gradient) = (Scores::new(2, 1, 2, TWO_STEPS.map(f32::ln)), [0.0; 4]);
    let loss = scores.ctc_loss(0, &[1, -1], Some(&mut gradient))?;
    assert!((loss + 0.64f64.ln()).abs() < 1e-6);
    assert_close(&gradient, &[0.225, -0.225, 0.225, -0.225]);
    assert_eq!(scores.ctc_loss(0, &[1, 1], None)?, f64::INFINITY);
    assert_eq!(scores.ctc_loss_in_place(0, &[1])?, loss);
    assert_eq!(scores.into_values(), gradient);
    Ok(())
}

/// Without transitions, a CRF takes each step's likeliest tag.
#[test]
fn rows_are_decoded_in_either_layout() -> Result<()> {
    let steps_first = [0.1, 0.9, 0.3, 0.7, 0.8, 0.2, 1.0, 0.0];
    let batch_first = [0.1, 0.9, 0.8, 0.2, 0.3, 0.7, 1.0, 0.0];
    for (values, layout) in [
        (steps_first, CallFlags::STEPS_FIRST),
        (batch_first, CallFlags::BATCH_FIRST),
    ] {
        let scores = Scores::new(2, 2, 2, values)
            .lengths(&[2, 1])
            .flags(layout | CallFlags::PROBABILITIES);
        assert_eq!(scores.crf_decode(&[0.0; 8])?, [&[1, 0][..], &[1]]);
        let rows = scores.crf_decode_with_log_probabilities(&[0.0; 8])?;
        assert_close(
            &[0, 1].map(|row| rows[row].log_probability.exp()),
            &[0.72, 0.7],
        );
        let rows = scores.ctc_decode(0, None)?;
        assert!(rows.iter().map(|row| &row.tokens).eq(&[[1], [1]]));
    }
    assert!(Scores::new(2, 0, 2, []).ctc_decode(0, None)?.is_empty());
    assert_eq!(Scores::new(0, 2, 2, []).crf_decode(&[0.0; 8])?, [[0; 0]; 2]);
    Ok(())
}

/// The tags must alternate, and with equal scores both ways to do so are equally likely.
#[test]
fn a_crf_gives_its_gradients_apart_or_in_place() -> Result<()> {
    let transitions = [
        f32::NEG_INFINITY,
        0.0,
        0.0,
        f32::NEG_INFINITY,
        0.0,
        0.0,
        0.0,
        0.0,
    ];
    let (mut values, mut gradient, mut of_transitions) = ([0.0; 4], [0.0; 4], [[0.0; 8]; 2]);
    let [apart, in_place] = &mut of_transitions;
    let mut scores = Scores::new(2, 1, 2, &mut values);
    let loss = scores.crf_loss(&transitions, &[0, 1], Some(&mut gradient), Some(apart))?;
    assert!((loss - 2f64.ln()).abs() < 1e-6);
    assert_close(&gradient, &[-0.5, 0.5, 0.5, -0.5]);
    assert_close(apart, &[0.0, -0.5, 0.5, 0.0, -0.5, 0.5, 0.5, -0.5]);
    assert_eq!(
        scores.crf_loss(&transitions, &[1, 1], None, None)?,
        f64::INFINITY
    );
    assert_eq!(
        scores.crf_loss_in_place(&transitions, &[0, 1], Some(in_place))?,
        loss
    );
    assert_eq!((values, in_place), (gradient, apart));
    Ok(())
}

#[test]
fn wrong_arguments_are_named() {
    let scores = Scores::new(2, 1, 2, &TWO_STEPS);
    assert_invalid(scores.lengths(&[3]).ctc_decode(0, None), "lengths[0] is 3");
    assert_invalid(
        scores.ctc_loss(0, &[1], Some(&mut [0.0; 3])),
        "gradient_count is 3",
    );
    assert_invalid(scores.crf_decode(&[0.0; 4]), "transition_count is 4");
    assert_invalid(
        scores.flags(CallFlags::CONTINUE).ctc_decode(0, None),
        "flags is 1",
    );
    let vast = 1 << 20;
    assert_invalid(
        Scores::new(vast, vast, 2, &TWO_STEPS).ctc_decode(0, None),
        "score_count is 4",
    );
    assert_invalid(
        Scores::new(vast, vast, 0, []).crf_decode(&[]),
        "classes is 0",
    );
}
