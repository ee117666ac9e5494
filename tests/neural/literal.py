"""The paper's equations, one row and one token at a time, in double precision."""

import torch


class Literal:
    """Reads a `BiLSTMNetwork`'s parameters by name, and shares none of its code."""

    def __init__(self, network):
        self.plan, self.sizes = network.customizer.plan, network.sizes
        self.values = {
            name: value.detach().double().requires_grad_()
            for name, value in network.named_parameters()
        }

    def field_vectors(self, table, categories):
        """One vector a field: the mean over its categories, or zero."""
        table = self.values[table]
        return [
            sum(table[code] for code in codes) / len(codes) if codes else 0 * table[0]
            for codes in categories
        ]

    def gamma(self, categories):
        query = torch.cat(self.field_vectors("customizer.mixer.table.weight", categories))
        z = torch.stack([query @ key for key in self.values["customizer.mixer.keys"]])
        return z.exp() / z.exp().sum()

    def weight(self, site, name, shape, categories):
        if site not in self.plan.sites:
            return self.values[f"{name}.value"]
        if self.plan.method == "basis":
            pairs = zip(self.gamma(categories), self.values[f"{name}.bases"], strict=True)
            return sum(gamma * basis for gamma, basis in pairs)
        vectors = self.field_vectors(f"{name}.table.weight", categories)
        if site == "bias":  # equation 9
            return torch.cat(vectors) @ self.values["bias.expand"] + self.values["bias.shared"]
        shared = self.values[f"{name}.shared"] if self.plan.on_shared else 0
        return sum(vectors).reshape(shape) + shared

    def __call__(self, words, categories):
        """(logits, attention) of one text."""
        dim, hidden, classes = self.sizes.word_dim, self.sizes.hidden, self.sizes.classes
        units = hidden // 2
        w = [self.values["words.weight"][word] for word in words]
        if "embedding" in self.plan.sites:
            change = self.weight("embedding", "residual", (dim, dim), categories)
            w = [vector + torch.tanh(vector @ change) for vector in w]
        inputs = self.weight("encoder", "inputs", (dim, 8 * units), categories).chunk(2, dim=1)
        recurrent = self.weight("encoder", "recurrent", (2, units, 4 * units), categories)
        biases = self.values["gate_biases"].sum(dim=0).chunk(2)
        ahead = lstm(w, torch.cat([inputs[0], recurrent[0]]), biases[0])
        behind = lstm(w[::-1], torch.cat([inputs[1], recurrent[1]]), biases[1])[::-1]
        h = [torch.cat(pair) for pair in zip(ahead, behind, strict=True)]
        x = self.weight("attention", "attention", (hidden,), categories)
        raised = [torch.exp(x @ state) for state in h]
        a = [value / sum(raised) for value in raised]
        d = sum((share * state for share, state in zip(a, h, strict=True)), 0 * x)
        linear = self.weight("linear", "linear", (classes, hidden), categories)
        return linear @ d + self.weight("bias", "bias", (classes,), categories), a


def lstm(vectors, weight, bias):
    h = c = torch.zeros(len(bias) // 4, dtype=torch.float64)
    states = []
    for vector in vectors:
        i, f, g, o = (torch.cat([vector, h]) @ weight + bias).chunk(4)
        c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
        h = torch.sigmoid(o) * torch.tanh(c)
        states.append(h)
    return states
