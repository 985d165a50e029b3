use crate::*;

/// Its last call gave one step of four outputs.
fn session_that_has_run() -> Result<Session> {
    let model = random_model(Cell::Gru, 1)?;
    let mut session = session_with(&model, Options::new().training(true))?;
    session.run(1, 1, &[1.0], CallFlags::NO_RECORD)?;
    Ok(session)
}

#[test]
fn each_kind_takes_its_parameters_and_weights() -> Result<()> {
    let session = session_that_has_run()?;
    let (target, weights) = ([1.0, 0.0, 0.0, 0.0], [4.0]);
    for (kind, parameters, expected, slope) in [
        (Loss::Mse, &[][..], 1.0, -2.0),
        (Loss::L1, &[], 1.0, -1.0),
        (Loss::Huber, &[0.5], 0.375, -0.5),
        (Loss::Quantile, &[0.25, 0.5, 0.5, 0.5], 0.25, -0.25),
        (Loss::BinaryCrossEntropy, &[], 1.75 * 2f32.ln(), -0.5),
    ] {
        let (mut output, mut gradient) = ([0.0; 4], [0.0; 4]);
        let loss = session.loss(
            kind,
            &output,
            &target,
            parameters,
            &weights,
            Some(&mut gradient),
        )?;
        assert_close(&[loss as f32, gradient[0]], &[expected, slope]);
        assert_eq!(
            session.loss_in_place(kind, &mut output, &target, parameters, &weights)?,
            loss
        );
        assert_eq!(output, gradient);
    }
    assert_eq!(Loss::Huber.to_string(), "huber");
    assert_invalid(
        session.loss(Loss::L1, &target, &target, &[1.0], &[], None),
        "takes no parameter",
    );
    Ok(())
}

/// Smoothing gives the labels the shares 1/8, 1/8, 5/8 and 1/8, which the weights then multiply.
#[test]
fn a_cross_entropy_takes_weights_and_smoothing() -> Result<()> {
    let session = session_that_has_run()?;
    let (mut output, mut gradient, weights) = ([0.0; 4], [0.0; 4], [9.0, 1.0, 1.0, 1.0]);
    let loss = session.weighted_cross_entropy(&output, &[2], &weights, 0.5, Some(&mut gradient))?;
    assert!((loss - 2.0 * 4f64.ln()).abs() < 1e-6);
    assert_close(&gradient, &[-0.625, 0.375, -0.125, 0.375]);
    assert_eq!(
        session.weighted_cross_entropy_in_place(&mut output, &[2], &weights, 0.5)?,
        loss
    );
    assert_eq!(output, gradient);
    assert_invalid(
        session.weighted_cross_entropy(&output, &[2], &[], 2.0, None),
        "smoothing",
    );
    Ok(())
}
