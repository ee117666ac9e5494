"""A weight is shared, per category or basis-mixed (Kim et al., TACL 2019).

Each kind is a module from a batch's `Context` to (rows, *shape), or to (1, *shape) if shared.
A network asks its `Customizer` for the weight of each site and never learns which kind it got.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from textprior.neural.fields import Bags

Shape = tuple[int, ...]
_CATEGORY_BOUND = 0.01


@dataclass(frozen=True)
class Context:
    """A batch's categories, and γ, (rows, bases), where there are bases."""

    bags: Bags
    gamma: Tensor | None

    def under_basis(self, basis: int) -> Self:
        """Return the context in which every row uses this basis alone."""
        assert self.gamma is not None
        gamma = torch.zeros_like(self.gamma)
        gamma[:, basis] = 1
        return replace(self, gamma=gamma)


def xavier(inputs: int, outputs: int) -> float:
    """Return the bound of Glorot and Bengio's uniform initial weights."""
    return math.sqrt(6 / (inputs + outputs))


def uniform(shape: Shape, bound: float) -> nn.Parameter:
    """Return values within ±bound. On the "meta" device nothing is allocated or drawn."""
    values = torch.empty(shape)
    return nn.Parameter(values if values.is_meta else values.uniform_(-bound, bound))


def sparse_table(rows: int, width: int, bound: float) -> nn.Embedding:
    """Return a table whose gradient holds only the rows that a batch used."""
    return nn.Embedding(rows, width, sparse=True, _weight=uniform((rows, width), bound))


class Shared(nn.Module):
    """v, the same for every row."""

    def __init__(self, shape: Shape, bound: float) -> None:
        super().__init__()
        self.value = uniform(shape, bound)

    def forward(self, context: Context) -> Tensor:
        return self.value[None]


class PerCategory(nn.Module):
    """Σ_fields v_c, plus a shared v if `on_shared`.

    With `through`, v_c = W_field·c for a category vector c of that size, which is what
    concatenating category vectors to a layer's input comes to.
    """

    def __init__(
        self, shape: Shape, bound: float, sizes: Shape, on_shared: bool, through: int | None
    ) -> None:
        super().__init__()
        self.shape = shape
        width = math.prod(shape)
        self.shared = uniform(shape, bound) if on_shared or through else None
        self.expand = uniform((len(sizes) * through, width), bound) if through else None
        own_bound = _CATEGORY_BOUND if through else 0.0 if on_shared else bound
        self.table = sparse_table(sum(sizes), through or width, own_bound)

    def forward(self, context: Context) -> Tensor:
        if self.expand is None:
            own = context.bags.total(self.table)
        else:
            own = context.bags.means(self.table).flatten(1) @ self.expand
        own = own.unflatten(1, self.shape)
        return own if self.shared is None else own + self.shared


class BasisMixed(nn.Module):
    """Σᵢ γᵢ·bᵢ."""

    def __init__(self, shape: Shape, bound: float, bases: int) -> None:
        super().__init__()
        self.bases = uniform((bases, *shape), bound)

    def forward(self, context: Context) -> Tensor:
        assert context.gamma is not None
        return (context.gamma @ self.bases.flatten(1)).unflatten(1, self.bases.shape[1:])


class Mixer(nn.Module):
    """γ = softmax(K·[c₁; …; c_m])."""

    def __init__(self, sizes: Shape, category_dim: int, bases: int) -> None:
        super().__init__()
        width = len(sizes) * category_dim
        self.table = sparse_table(sum(sizes), category_dim, _CATEGORY_BOUND)
        self.keys = uniform((bases, width), xavier(width, bases))

    def forward(self, bags: Bags) -> Tensor:
        return torch.softmax(bags.means(self.table).flatten(1) @ self.keys.T, dim=1)


@dataclass(frozen=True)
class Customization:
    """Which sites are customized, and how.

    sizes: the number of categories of each field.
    on_shared: whether direct weights are added to shared ones, or stand alone as in the paper.
    """

    sites: tuple[str, ...] = ()
    method: str = "basis"
    sizes: Shape = ()
    bases: int = 4
    category_dim: int = 32
    on_shared: bool = True


class Customizer(nn.Module):
    """Makes a network's weights, and gives them the `Context` of each batch."""

    def __init__(self, plan: Customization) -> None:
        super().__init__()
        self.plan = plan
        mixes = plan.sites and plan.method == "basis"
        self.mixer = Mixer(plan.sizes, plan.category_dim, plan.bases) if mixes else None

    def weight(
        self, site: str, shape: Shape, bound: float, through: int | None = None
    ) -> nn.Module:
        """Return a weight of this site that starts within ±bound. See `PerCategory`."""
        plan = self.plan
        if site not in plan.sites:
            return Shared(shape, bound)
        if plan.method == "basis":
            return BasisMixed(shape, bound, plan.bases)
        return PerCategory(shape, bound, plan.sizes, plan.on_shared, through)

    def forward(self, bags: Bags) -> Context:
        return Context(bags, None if self.mixer is None else self.mixer(bags))
