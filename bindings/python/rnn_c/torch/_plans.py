"""What a module has compiled, and the choice of a plan for each call."""

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._inference import Inference
from ._stack import Layout, Stack, Tensors
from ._training import Call, Recurrence, Trainer


class Plans:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.inference: Inference | None = None
        self.trainer: Trainer | None = None


class Forward:
    """One forward of a module. It reads the weights once, and may make several calls."""

    def __init__(self, plans: Plans, weights: Tensors, training: bool, dropout: float) -> None:
        self._plans = plans
        self._weights = weights
        self._fingerprint = plans.stack.fingerprint(weights)
        self._training = training
        self._dropout = dropout if training and plans.stack.layers > 1 else 0

    def run(self, input: Tensor, states: Tensors, layout: Layout) -> Tensors:
        """Gives the output, then the final states."""
        plans, weights, fingerprint = self._plans, self._weights, self._fingerprint
        threads = torch.get_num_threads()
        tensors = [input, *states, *weights]
        differentiates = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
        # Autograd refuses a forward-mode tangent, which would otherwise be dropped unseen.
        differentiates |= forward_ad._current_level >= 0

        if not differentiates and not self._training:
            plan = plans.inference
            if plan is None or plan.fingerprint != fingerprint or plan.threads != threads:
                plan = plans.inference = Inference(plans.stack, weights, fingerprint, threads)
            return plan.run(input, states, layout)

        trainer = plans.trainer
        if trainer is None or trainer.threads != threads:
            trainer = plans.trainer = Trainer(plans.stack, weights, fingerprint, threads)
        # From PyTorch's generator, which manual_seed and checkpointing control.
        seed = int(torch.randint(2**62, (), device="cpu")) if self._dropout else 0
        call = Call(layout, fingerprint, self._dropout, seed, len(states))
        if not differentiates:
            return trainer.forward(call, tensors, record=self._dropout != 0)
        results: Tensors = Recurrence.apply(trainer, call, *tensors)  # type: ignore[no-untyped-call]
        return results
