"""One of torchrun's processes: its gradients under DDP and under FSDP must be those of FP64.

It knows nothing of Warpline. NCCL wants a GPU for each process, so this uses Gloo.
"""

import copy

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.nn.parallel import DistributedDataParallel

SIDE = 2048

dist.init_process_group("gloo")
torch.manual_seed(0)
layers = torch.nn.Linear(SIDE, SIDE), torch.nn.GELU(), torch.nn.Linear(SIDE, SIDE)
model = torch.nn.Sequential(*layers).cuda()
inputs = torch.randn(dist.get_world_size(), SIDE, SIDE, device="cuda")


def gradients(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


exact = copy.deepcopy(model).double()
exact(inputs.double()).square().mean().backward()

replicated = DistributedDataParallel(copy.deepcopy(model))
sharded = FullyShardedDataParallel(model, device_id=0)
shard = gradients(exact).chunk(dist.get_world_size())[dist.get_rank()]
for parallel, expected in [(replicated, gradients(exact)), (sharded, shard)]:
    parallel(inputs[dist.get_rank()]).square().mean().backward()
    assert (gradients(parallel) - expected).norm() < 1e-6 * expected.norm()
dist.destroy_process_group()
