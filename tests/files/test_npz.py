"""Named arrays through the rnn program."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import rnn_c
from both_hosts import assert_close, rnn, rnn_refusal, session_of

A, B = np.arange(6.0).reshape(2, 3), np.ones((2, 3), ">i2")


def save_graph(difference="/net/difference:0"):
    model = rnn_c.Model.graph()
    for name in "a", "b":
        model.add_input(name, [2, 3])
    model.add_node("Add", ["a", "b"], "sum")
    model.add_node("Sub", ["a", "b"], difference)
    for name in "sum", difference:
        model.add_output(name)
    model.save("graph")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_go_in_and_out_by_their_names(save):
    save_graph()
    save("in.npz", b=B, a=np.asfortranarray(A))
    for _ in "first", "over the first":
        rnn("run", "graph", "in.npz", "-o", "out.npz")
    with np.load("out.npz") as results:
        assert set(results) == {"sum", "/net/difference:0"}
        assert (results["sum"] == A + B).all() and (results["/net/difference:0"] == A - B).all()
    rnn("compare", "graph", "in.npz", "--seconds", 0)


def test_a_name_picks_one_array():
    save_graph()
    np.savez("all.npz", a=A, b=B, labels=[1])
    np.savez("one.npz", 2 * A)
    rnn("run", "graph", "a=all.npz", "b=one.npz", "-o", "sum=out.npz")
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == {
        "sum": (3 * A).tolist()
    }


def test_a_carried_state_comes_out_too():
    save_graph()
    np.savez("in.npz", a=np.stack([A, A]), b=B)
    rnn("run", "graph", "in.npz", "--carry", "sum=b", "-o", "out.npz")
    assert (np.load("out.npz")["sum"] == 2 * A + B).all()


def test_a_chain_has_an_input_and_an_output():
    rnn("create", "chain", "--input-size", 3, "gru:2")
    wanted = session_of(rnn_c.Model.load("chain")).execute(A[:, None])
    np.savez("in.npz", A[:, None])
    np.save("in.npy", A[:, None])
    for given in "in.npz", "in.npy":
        rnn("run", "chain", given, "-o", "out.npz")
        assert_close(np.load("out.npz")["output"], wanted)


def test_refusals():
    def refusal(*arguments):
        return rnn_refusal("run", "graph", *arguments)

    save_graph("../up")
    np.savez("in.npz", a=A, c=B)
    assert '"c" is for none of the model\'s inputs, which are "a", "b"' in refusal("in.npz")
    assert 'has no array "b"' in refusal("a=1", "b=in.npz")
    np.savez("in.npz", a=A, b=B.T)
    assert "[3, 2]" in refusal("in.npz")
    np.savez("in.npz", a=A, b=np.array([None]))
    assert "dtype" in refusal("in.npz")
    np.savez("in.npz", a=A, b=B)
    assert "given twice" in refusal("in.npz", "a=1")
    assert "which this command reads" in refusal("in.npz", "-o", "in.npz")
    assert "would be a path" in refusal("in.npz", "-o", "out.npz")
    assert not Path("out.npz").exists()
    np.savez_compressed("in.npz", a=np.zeros(2**27, "u1"))
    assert "32 times its size" in refusal("in.npz")
    with zipfile.ZipFile("other.npz", "w") as archive:
        archive.writestr("notes.txt", "mine")
    assert "not the arrays of numpy.savez" in refusal("other.npz")
    assert "would replace" in refusal("a=1", "b=1", "-o", "other.npz")
