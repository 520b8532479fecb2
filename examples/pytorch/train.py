"""A small transformer, for docs/operators.md. It knows nothing of truewatt."""

import sys

import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
width = int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdigit() else 128
layer = torch.nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
model = torch.nn.Sequential(torch.nn.Embedding(1000, width), layer, torch.nn.Linear(width, 1000)).to(device)
optimizer = torch.optim.AdamW(model.parameters())
loader = torch.utils.data.DataLoader(torch.randint(1000, (320, 64)), batch_size=8)


def step(batch):
    batch = batch.to(device)
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(batch).flatten(0, 1), batch.flatten()).backward()
    optimizer.step()


if __name__ == "__main__":
    for batch in loader:
        step(batch)
