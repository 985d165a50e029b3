import numpy as np
import pytest
import rnn_c
from support import assert_close, create_session

# A row has the chances of the tokens that follow one.
CHANCES = np.array([[0.1, 0.5, 0.4], [0.3, 0.3, 0.4], [0.9, 0.05, 0.05]])


def markov_chain():
    model = rnn_c.Model(1)
    model.add_embedding(3, 3)
    model.set_weights(0, "embedding_weights", np.log(CHANCES))
    return create_session(model)


def counter():
    """Its scores are `bias` less the number of times that it has read each token."""
    model = rnn_c.Model.graph()
    model.add_input("token", [1], "s64")
    model.add_input("bias", [1, 3])
    model.add_input("counts", [1, 3])
    model.add_constant("one_hot", np.eye(3, dtype=np.float32))
    model.add_node("Gather", ["one_hot", "token"], "read")
    model.add_node("Add", ["counts", "read"], "next")
    model.add_node("Sub", ["bias", "next"], "scores")
    model.add_output("scores")
    model.add_output("next")
    model.carry("next", "counts")
    return create_session(model)


def test_the_likeliest_tokens_go_into_the_callers_array_up_to_the_stop_token():
    session, out = markov_chain(), np.zeros(4, np.int32)
    for only_the_best in {"temperature": 0}, {"top_k": 1}, {"top_p": 0.01}:
        session.set_sampling(**only_the_best)
        assert session.generate([2, 0], 5).tolist() == [1, 2, 0, 1, 2]
    drawn = session.generate([0], 4, stop_token=2, out=out)
    assert drawn.tolist() == [1, 2] and drawn.base is out and out.tolist() == [1, 2, -1, -1]
    assert session.generate([0], 0).size == 0


def test_draws_follow_their_seed():
    session, texts = markov_chain(), []
    for seed in 1, 1, 2:
        session.set_sampling(seed=seed)
        texts.append(session.generate([0], 40).tolist())
    assert texts[0] == texts[1] != texts[2]


def test_a_beam_finds_what_the_likeliest_tokens_miss():
    session = markov_chain()
    found = session.beam_search([0], 2, results=2)
    assert [each.tokens.tolist() for each in found] == [[2, 0], [1, 2]]
    assert_close([each.log_probability for each in found], np.log([0.36, 0.2]))
    assert session.beam_search([0], 2, beam_width=1)[0].tokens.tolist() == [1, 2]
    assert session.beam_search([0], 2, 1)[0].tokens.tolist() == [1]
    assert session.beam_search([0], 2, 1, length_penalty=1)[0].tokens.tolist() == [2, 0]
    assert len(session.beam_search([0], 1, results=4)) == 3


def test_a_graph_takes_other_inputs_and_leaves_the_arrays_of_earlier_runs_alone():
    session, inputs = counter(), {"bias": [[0.5, 0.25, 0]]}
    scores = np.zeros((1, 3), np.float32)
    session.run({"token": [0], **inputs}, out={"scores": scores})
    session.set_sampling(temperature=0)
    assert session.generate([1], 3, continued=True, inputs=inputs).tolist() == [2, 0, 1]
    assert session.beam_search([1], 1, continued=True, inputs=inputs)[0].tokens.tolist() == [2]
    assert session.generate([1], 3, inputs=inputs).tolist() == [0, 2, 0]
    assert scores.tolist() == [[-0.5, 0.25, 0]]
    with pytest.raises(rnn_c.Error, match="bias"):
        session.generate([1], 3)
    with pytest.raises(ValueError, match=r"inputs has \['counts'\]; expected some of"):
        session.generate([1], 3, inputs={"counts": scores})
    assert session.run({"token": [2], **inputs})["scores"].tolist() == [[0.5, 0.25, -1]]


def test_refusals():
    session = markov_chain()
    with pytest.raises(rnn_c.InvalidArgumentError, match="top_p is 0"):
        session.set_sampling(top_p=0)
    with pytest.raises(ValueError, match=r"prompt\[1\] is 3"):
        session.generate([0, 3], 1)
    with pytest.raises(ValueError, match=r"prompt has the shape \(1, 2\)"):
        session.generate([[0, 1]], 1)
    with pytest.raises(ValueError, match="max_tokens is -1"):
        session.generate([0], -1)
    with pytest.raises(TypeError, match="out has the dtype float32; expected int32"):
        session.generate([0], 2, out=np.zeros(2, np.float32))
    with pytest.raises(ValueError, match="result_count is 5"):
        session.beam_search([0], 2, results=5)
    with pytest.raises(rnn_c.UnsupportedError, match="cannot generate"):
        create_session().generate([0], 1)
