"""Train one layer of attention to recall which value came with a key.

Usage: python recall_pairs.py [STEPS]

A sequence shows some pairs, in a new pairing each time, and then the keys alone.
"""

import sys

import torch

import vsa

SYMBOLS, PAIRS, BATCH = 64, 16, 32

torch.manual_seed(0)
space = vsa.Space("hlb", 256, seed=0)
keys, values = vsa.nn.Embedding(space, SYMBOLS), vsa.nn.Embedding(space, SYMBOLS)
attention, cleanup = vsa.nn.Attention(space), vsa.nn.Cleanup(space, values.codebook())


def ask(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits of the answers, and the right answers, for new sequences."""
    asked = torch.rand(count, SYMBOLS).argsort()[:, :PAIRS]
    answers = torch.randint(SYMBOLS, (count, PAIRS))
    tokens = torch.cat([keys(asked) + values(answers), keys(asked)], dim=1)
    return cleanup(attention(tokens)[:, PAIRS:]).flatten(0, 1), answers.flatten()


optimizer = torch.optim.Adam(attention.parameters(), lr=3e-3)
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 1000):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(*ask(BATCH)).backward()
    optimizer.step()

with torch.no_grad():
    logits, answers = ask(200)
right = (logits.argmax(dim=1) == answers).float().mean()
print(f"{right:.1%} of the values recalled, from {PAIRS} pairs of {SYMBOLS} symbols")
