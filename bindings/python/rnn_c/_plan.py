from dataclasses import replace
from functools import partial
from typing import Any, Self

from . import _glue as glue
from ._constants import Isa, Precision
from ._engine import Engine
from ._handle import Query, SharedHandle
from ._layer import Layer, summarize
from ._model import Model
from ._port import Port


class Plan(SharedHandle):
    """A model packed and compiled for an engine. Threads may share it, each with a session."""

    input_size = Query(glue.RNN_PLAN_INPUT_SIZE, int)
    output_size = Query(glue.RNN_PLAN_OUTPUT_SIZE, int)
    vocabulary_size = Query(glue.RNN_PLAN_VOCABULARY_SIZE, int)
    uses_attention = Query(glue.RNN_PLAN_USES_ATTENTION, bool)
    forward_only = Query(glue.RNN_PLAN_FORWARD_ONLY, bool)
    parameter_count = Query(glue.RNN_PLAN_PARAMETER_COUNT, int)
    isa = Query(glue.RNN_PLAN_ISA, Isa)
    threads = Query(glue.RNN_PLAN_THREADS, int)  # the most that a call uses
    precision = Query(glue.RNN_PLAN_PRECISION, Precision)
    training = Query(glue.RNN_PLAN_TRAINING, bool)
    nbytes = Query(glue.RNN_PLAN_BYTES, int)
    # These three are of a stream, in steps of its input, and are otherwise 0, 1 and 1. The first
    # two raise InvalidStateError where only a prepared session can know them.
    delay = Query(glue.RNN_PLAN_DELAY, int)
    step_multiple = Query(glue.RNN_PLAN_STEP_MULTIPLE, int)
    # That `Session.execute` gives for each step_multiple; 0 if it gives one for the call.
    output_steps = Query(glue.RNN_PLAN_OUTPUT_STEPS, int)
    batch_first = Query(glue.RNN_PLAN_CALL_FLAGS, lambda flags: bool(flags & glue.RNN_BATCH_FIRST))
    last_step = Query(glue.RNN_PLAN_CALL_FLAGS, lambda flags: bool(flags & glue.RNN_LAST_STEP))
    final_state = Query(glue.RNN_PLAN_CALL_FLAGS, lambda flags: bool(flags & glue.RNN_FINAL_STATE))

    _instead_of_pickling = "pickle its Model (after get_weights, if it trains), and make a new Plan"

    def __init__(
        self,
        model: Model,
        engine: Engine | None = None,
        *,
        threads: int = 0,
        precision: Precision | str | None = None,
        force_precision: bool = False,
        max_isa: Isa | str = "best",
        training: bool = False,
        recompute: bool = False,
        max_delay: int = 0,
        fast_activations: bool = False,
        profile: bool = False,
    ) -> None:
        """Later changes to the model do not reach the plan.

        engine: the CPU by default.
        threads: the most to use; 0 lets the library choose.
        precision: the model's own by default.
        force_precision: use it even in layers that would be faster in f32.
        training: calls keep what `Session.backward` needs.
        recompute: they keep far less, and `backward` redoes the rest.
        max_delay: the steps by which the outputs of a stream that looks ahead may be late.
        fast_activations: sigmoid and tanh are faster, and within 1e-4 in place of 1e-6.
        profile: sessions time each kernel, for `Session.take_profile`.
        """
        settings = {
            glue.RNN_OPTION_THREADS: threads,
            glue.RNN_OPTION_FORCE_PRECISION: bool(force_precision),
            glue.RNN_OPTION_MAX_ISA: Isa.of(max_isa),
            glue.RNN_OPTION_TRAINING: bool(training),
            glue.RNN_OPTION_RECOMPUTE: bool(recompute),
            glue.RNN_OPTION_MAX_DELAY: max_delay,
            glue.RNN_OPTION_FAST_ACTIVATIONS: bool(fast_activations),
            glue.RNN_OPTION_PROFILE: bool(profile),
        }
        if precision is not None:
            settings[glue.RNN_OPTION_PRECISION] = Precision.of(precision)
        options = glue.rnn_options_create()
        for key, value in settings.items():
            glue.rnn_options_set(options, key, value)
        if not isinstance(model, Model):
            raise TypeError(f"model is a {type(model).__name__}; expected a Model")
        with model._lock:
            handle = glue.rnn_plan_create((engine or Engine())._handle, model._handle, options)
            self._inputs, self._outputs = model.inputs, model.outputs
            self._has_graph = model._has_graph
            layers = model.layers
            self._weights = model.weights if training and not layers else ()
        self._handle = handle
        query = partial(glue.rnn_plan_query_layer, handle)
        self._layers = tuple(
            replace(layers[at], precision=Precision(query(at, glue.RNN_LAYER_PRECISION)))
            for at in range(self._query(glue.RNN_PLAN_LAYER_COUNT))
        )

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self._layers

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._outputs

    def describe(self) -> str:
        """Its kernels and schedules, for people."""
        return str(glue.rnn_plan_describe(self._handle))

    def get_scratch_bytes(self, max_steps: int, max_batch: int) -> int:
        """The bytes that `Session.set_scratch` needs for any call up to these sizes."""
        return int(glue.rnn_plan_get_scratch_bytes(self._handle, max_steps, max_batch))

    def set_weights(self, model: Model) -> None:
        """Changes a training plan in place. Older records can no longer be differentiated."""
        with model._lock:
            glue.rnn_plan_set_weights(self._handle, model._handle)

    def get_weights(self, model: Model) -> None:
        """Hands a training plan's weights to a model with the same layers, as for saving."""
        with model._lock:
            glue.rnn_plan_get_weights(self._handle, model._handle)

    def __deepcopy__(self, memo: object) -> Self:
        if self.training:  # its weights change, so a shared plan would be no copy
            self.__getstate__()
        return super().__deepcopy__(memo)

    def _summary(self) -> str:
        return summarize(self) + ", training" * self.training

    def _query(self, key: int) -> Any:
        return glue.rnn_plan_query(self._handle, key)
