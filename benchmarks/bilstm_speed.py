"""Training speed of the BiLSTM at Yelp 2013's sizes, on generated text.

    python -m benchmarks.bilstm_speed [--threads N] [--batches N] [--no-textbook]

Words follow Zipf's law and lengths are log-normal. Contestants take turns on the same batches.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from benchmarks.common import print_table
from textprior import BiLSTM
from textprior.inference.tokens import Tokens
from textprior.neural.bilstm.fit import recipe_of
from textprior.neural.bilstm.network import BiLSTMNetwork, BiLSTMSizes
from textprior.neural.bilstm.vocabulary import RESERVED
from textprior.neural.config import SITES
from textprior.neural.devices import World, isolated
from textprior.neural.fields import FieldCodes
from textprior.neural.fitted import Inputs
from textprior.neural.training import Stepper
from textprior.neural.weights import Customization

YELP = BiLSTMSizes(words=43_000, word_dim=300, hidden=256, classes=5)
USERS_AND_PRODUCTS = (1631, 1633)
MEAN_LENGTH, BATCH = 188, 32
# Forward and two backward products, two operations each, over both directions' gate weights.
FLOPS_A_TOKEN = 3 * 2 * 4 * YELP.hidden * (YELP.word_dim + YELP.hidden // 2)
CPU = torch.device("cpu")

Step = Callable[[np.ndarray], object]


def generate(rows: int) -> tuple[Inputs, np.ndarray]:
    random = np.random.default_rng(0)
    lengths = random.lognormal(0, 0.7, rows)
    lengths = np.maximum(1, np.round(lengths * MEAN_LENGTH / lengths.mean())).astype(np.int64)
    odds = 1 / np.arange(1, YELP.words - len(RESERVED) + 1)
    ids = len(RESERVED) + random.choice(len(odds), lengths.sum(), p=odds / odds.sum())
    texts = Tokens([], ids, np.concatenate([[0], np.cumsum(lengths)]))
    users, products = USERS_AND_PRODUCTS
    codes = random.integers([0, users], [users, users + products], (rows, 2))
    fields = FieldCodes(codes.ravel(), np.arange(2 * rows).reshape(-1, 2), np.ones_like(codes))
    return Inputs(texts, fields), random.integers(YELP.classes, size=rows)


def ours(inputs: Inputs, y: np.ndarray, *sites: str) -> Step:
    config = BiLSTM()
    plan = Customization(sites, "basis", USERS_AND_PRODUCTS if sites else (), 4, category_dim=64)
    network = BiLSTMNetwork(YELP, plan, config.dropout)
    return Stepper(network, inputs, y, np.ones(len(y)), recipe_of(config, CPU), 0, World()).step


def textbook(inputs: Inputs, y: np.ndarray) -> Step:
    """The plain model with packed sequences, dense Adadelta and clipping."""
    words = nn.Embedding(YELP.words, YELP.word_dim)
    lstm = nn.LSTM(YELP.word_dim, YELP.hidden // 2, bidirectional=True, batch_first=True)
    attention, linear = nn.Linear(YELP.hidden, 1, bias=False), nn.Linear(YELP.hidden, YELP.classes)
    parameters = list(nn.ModuleList([words, lstm, attention, linear]).parameters())
    optimizer = torch.optim.Adadelta(parameters)

    def step(rows: np.ndarray) -> None:
        texts = inputs.texts.take(rows)
        lengths = torch.tensor(texts.lengths)
        ids = pad_sequence(torch.tensor(texts.ids).split(lengths.tolist()), batch_first=True)
        packed = pack_padded_sequence(words(ids), lengths, batch_first=True, enforce_sorted=False)
        states = pad_packed_sequence(lstm(packed)[0], batch_first=True)[0]
        shares = attention(states).masked_fill(ids[:, :, None] == 0, -torch.inf).softmax(dim=1)
        loss = nn.functional.cross_entropy(linear((shares * states).sum(1)), torch.tensor(y[rows]))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 3)
        optimizer.step()

    return step


def seconds(function: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def matrix_multiply_rate() -> float:
    """Operations a second of torch's best large single-precision product."""
    a, b, out = torch.randn(3, 2048, 2048)
    return 2 * 2048**3 / min(seconds(lambda: torch.mm(a, b, out=out)) for _ in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--batches", type=int, default=20)
    parser.add_argument("--no-textbook", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    inputs, y = generate(BATCH * (options.batches + 2))
    *batches, first, second = np.arange(len(y)).reshape(-1, BATCH)
    tokens = [inputs.texts.lengths[rows].sum() for rows in batches]
    steps = {"plain": ours(inputs, y)} | {f"basis {site}": ours(inputs, y, site) for site in SITES}
    spent = dict.fromkeys(steps, 0.0)
    with isolated(CPU):
        peak = matrix_multiply_rate()
        for step in steps.values():  # compile, and let memory settle
            step(first), step(second)
        for rows in batches:
            for name, step in steps.items():
                spent[name] += seconds(step, rows)
        rates = {name: sum(tokens) / total for name, total in spent.items()}
        if not options.no_textbook:  # seconds a batch, so it gets few of them
            step = textbook(inputs, y)
            step(first[:2])
            rates["textbook"] = sum(tokens[:3]) / sum(seconds(step, rows) for rows in batches[:3])
    limit = rates["matrix-multiply limit"] = max(peak, matrix_multiply_rate()) / FLOPS_A_TOKEN
    print(f"Threads: {options.threads}. Mean length: {sum(tokens) / len(batches) / BATCH:.0f}.\n")
    print_table(
        ["Model", "Tokens a second", "Time against plain", "Share of the limit"],
        [
            [name, f"{rate:,.0f}", f"{rates['plain'] / rate:.2f}×", f"{rate / limit:.0%}"]
            for name, rate in rates.items()
        ],
    )


if __name__ == "__main__":
    main()
