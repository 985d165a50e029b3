"""The newer cells, as their reference packages have them."""

import torch
import torch.nn.functional as F
from mambapy.mamba import MambaBlock, MambaConfig
from minGRU_pytorch.minGRU import minGRU
from minGRU_pytorch.minLSTM import minLSTM
from torch import nn
from xlstm.blocks.slstm.layer import sLSTMLayer, sLSTMLayerConfig


class Normalized(nn.Module):
    """The parameters and equations of haste's two, whose package needs CUDA to install."""

    def __init__(self, inputs, units, gates):
        super().__init__()
        shapes = {"kernel": (inputs, gates * units), "recurrent_kernel": (units, gates * units)}
        shapes |= {"bias": (gates * units,), "gamma": (2, gates * units)}
        shapes |= (
            {"gamma_h": (units,), "beta_h": (units,)}
            if gates == 4
            else {"recurrent_bias": (gates * units,)}
        )
        for name, shape in shapes.items():
            self.register_parameter(name, nn.Parameter(0.5 * torch.randn(shape)))

    def forward(self, rows):
        h = c = rows.new_zeros(len(rows), len(self.recurrent_kernel))
        outputs = []
        for x in rows.unbind(1):
            p = F.layer_norm(x @ self.kernel, self.bias.shape, self.gamma[0]) + self.bias
            q = F.layer_norm(h @ self.recurrent_kernel, self.bias.shape, self.gamma[1])
            if hasattr(self, "gamma_h"):
                i, g, f, o = (p + q).chunk(4, 1)
                c = f.sigmoid() * c + i.sigmoid() * g.tanh()
                h = o.sigmoid() * F.layer_norm(c, c.shape[1:], self.gamma_h, self.beta_h).tanh()
            else:
                (p_z, p_r, p_n), (q_z, q_r, q_n) = (
                    p.chunk(3, 1),
                    (q + self.recurrent_bias).chunk(3, 1),
                )
                z = (p_z + q_z).sigmoid()
                h = z * h + (1 - z) * (p_n + (p_r + q_r).sigmoid() * q_n).tanh()
            outputs.append(h)
        return torch.stack(outputs, 1)


def slstm(**settings):
    return sLSTMLayer(
        sLSTMLayerConfig(embedding_dim=12, backend="vanilla", dtype="float32", **settings)
    )


# Each takes [batch, steps, 12].
REFERENCES = {
    "ln_lstm": lambda: Normalized(12, 19, 4),
    "ln_gru": lambda: Normalized(12, 19, 3),
    "min_gru": lambda: minGRU(12),
    "min_gru_projected": lambda: minGRU(12, 1.5),
    "min_lstm": lambda: minLSTM(12),
    "slstm": lambda: slstm(num_heads=3),
    "slstm_without_convolution": lambda: slstm(num_heads=1, conv1d_kernel_size=0),
    "mamba": lambda: MambaBlock(MambaConfig(12, 1)),
    "mamba_with_biases": lambda: MambaBlock(
        MambaConfig(12, 1, dt_rank=3, d_state=5, expand_factor=3, d_conv=2, bias=True)
    ),
}


def create_reference(name):
    """No weight is left at a value that would hide where it goes."""
    torch.manual_seed(0)
    module = REFERENCES[name]()
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return module
