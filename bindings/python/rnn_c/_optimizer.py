from typing import Any

from numpy.typing import ArrayLike

from . import _glue as glue
from ._arrays import Floats, as_floats, as_output
from ._constants import OptimizerKind
from ._handle import Handle, Query, Value
from ._plan import Plan
from ._session import Session


class Setting(Query[Value]):
    def __set__(self, instance: Handle, value: Value) -> None:
        glue.rnn_optimizer_set(instance._handle, self._key, value)


class Optimizer(Handle):
    """SGD or AdamW as in PyTorch, on a training plan's weights. One thread at a time."""

    learning_rate = Setting(glue.RNN_OPTIMIZER_LEARNING_RATE, float)
    weight_decay = Setting(glue.RNN_OPTIMIZER_WEIGHT_DECAY, float)
    max_gradient_norm = Setting(glue.RNN_OPTIMIZER_MAX_GRADIENT_NORM, float)
    momentum = Setting(glue.RNN_OPTIMIZER_MOMENTUM, float)  # SGD's
    beta1 = Setting(glue.RNN_OPTIMIZER_BETA1, float)  # these three are AdamW's
    beta2 = Setting(glue.RNN_OPTIMIZER_BETA2, float)
    epsilon = Setting(glue.RNN_OPTIMIZER_EPSILON, float)
    step_count = Setting(glue.RNN_OPTIMIZER_STEP_COUNT, int)
    gradient_norm = Query(glue.RNN_OPTIMIZER_GRADIENT_NORM, float)  # the last step's, unscaled
    moment_count = Query(glue.RNN_OPTIMIZER_MOMENT_COUNT, int)

    _instead_of_pickling = "keep its settings, step_count and get_moments(), for a new Optimizer"

    def __init__(self, plan: Plan, kind: OptimizerKind | str = "adamw", **settings: float) -> None:
        """Each keyword sets the attribute of its name, such as `learning_rate`."""
        self._kind = OptimizerKind.of(kind)
        self._handle = glue.rnn_optimizer_create(plan._handle, self._kind)
        known = [name for name, member in vars(Optimizer).items() if isinstance(member, Setting)]
        for name, value in settings.items():
            if name not in known:
                raise TypeError(f"{name} is no setting; expected one of {', '.join(known)}")
            setattr(self, name, value)

    def step(self, session: Session) -> None:
        """Changes the plan's weights by the session's gradients."""
        glue.rnn_optimizer_step(self._handle, session._handle)

    def get_moments(self, *, out: Floats | None = None) -> Floats:
        """For a checkpoint; keep `step_count` with them."""
        out = as_output(out, (self.moment_count,))
        glue.rnn_optimizer_get_moments(self._handle, out)
        return out

    def set_moments(self, moments: ArrayLike) -> None:
        values = as_floats("moments", moments, (self.moment_count,))
        glue.rnn_optimizer_set_moments(self._handle, values)

    def _summary(self) -> str:
        return str(self._kind)

    def _query(self, key: int) -> Any:
        return glue.rnn_optimizer_get(self._handle, key)
