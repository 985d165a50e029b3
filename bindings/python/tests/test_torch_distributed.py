"""Two processes on loopback give the gradients of one. Run as a program, this file is one of them."""

import os
import subprocess
import sys
from datetime import timedelta

import rnn_c.torch
import torch
from support import GRADIENT_TOLERANCE, assert_close, uniform

X = torch.from_numpy(uniform(6, 4, 3))


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(3, 5, num_layers=2, bidirectional=True)
        self.gru = torch.nn.GRU(10, 4)
        self.head = torch.nn.Linear(4, 1)

    def forward(self, x):
        return self.head(self.gru(self.lstm(x)[0])[0])


def train(network, x):
    """The gradients of three steps, one after the other."""
    optimizer, gradients = torch.optim.SGD(network.parameters(), 0.5), []
    for _ in range(3):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(network(x), 3 * x[..., :1]).backward()
        gradients += [parameter.grad.clone() for parameter in network.parameters()]
        optimizer.step()
    return gradients


def run_rank(rank, folder):
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/store", timedelta(seconds=60), world_size=2, rank=rank
    )
    torch.manual_seed(rank)
    network = rnn_c.torch.swap_modules(Network())
    network(X)  # packs weights that, on rank 1, the broadcast then replaces
    parallel = torch.nn.parallel.DistributedDataParallel(network)
    torch.save(train(parallel, X[:, 2 * rank : 2 * rank + 2]), f"{folder}/{rank}")
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def test_two_processes_give_the_gradients_of_one(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen([sys.executable, "-B", __file__, str(rank), tmp_path], env=environment)
        for rank in range(2)
    ]
    try:
        assert [rank.wait(120) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    torch.manual_seed(0)
    right = train(Network().double(), X.double())
    for rank in range(2):
        for got, expected in zip(torch.load(tmp_path / str(rank)), right, strict=True):
            assert_close(got, expected, GRADIENT_TOLERANCE)


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), sys.argv[2])
