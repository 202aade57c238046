"""Matrix multiplication in integers, against float64."""

from pathlib import Path

import pytest
import torch
from support import shell

from mrtools.models.devices import CPU
from mrtools.models.int8 import Int8Linear, has_int8

pytestmark = pytest.mark.skipif(not has_int8(CPU), reason="needs AVX2")


@pytest.mark.parametrize("inputs", [256, 70])
@torch.inference_mode()
def test_each_row_is_near_the_exact_one_whatever_its_neighbours(inputs):
    torch.manual_seed(0)
    x = torch.randn(4, 5, inputs, 2)[..., 0] * torch.logspace(-6, 6, 5)[:, None]
    weight, bias = torch.randn(301, inputs) * torch.logspace(-3, 3, 301)[:, None], torch.randn(301)
    x[0, 0] = weight[0] = 0
    layer = Int8Linear(weight, bias)
    error = layer(x) - (x.double() @ weight.double().T + bias)
    assert (error.abs() <= 0.1 * x.norm(dim=2, keepdim=True) * weight.norm(dim=1) / inputs**0.5 + 1e-6).all()
    torch.testing.assert_close(layer(x[1, 2]), layer(x)[1, 2])


def test_the_largest_numbers_do_not_overflow_on_avx2():
    code = "import torch; from mrtools.models.int8 import Int8Linear; signs = torch.tensor([[1.0], [-1.0]])\n"
    code += "print(*Int8Linear(signs.repeat(32, 256), torch.zeros(64))(torch.ones(9, 256)).round().unique().tolist())"
    assert shell(f'ONEDNN_MAX_CPU_ISA=AVX2 python -c "{code}"', cwd=Path(__file__).parents[2]).out == "-256.0 256.0\n"
