"""Write synthetic shop listings, for the examples in trees.md: catalogue.csv and new.csv."""

import csv
import random
from pathlib import Path

# Each path, with words that name it exactly. Kitchen > Other and Gift cards end early.
TREE = {
    ("Kitchen", "Cookware", "Pans"): ["frying pan", "wok", "skillet"],
    ("Kitchen", "Cookware", "Pots"): ["stockpot", "casserole", "dutch oven"],
    ("Kitchen", "Appliances", "Kettles"): ["kettle", "water boiler"],
    ("Kitchen", "Appliances", "Toasters"): ["toaster", "sandwich grill"],
    ("Kitchen", "Other", ""): ["apron", "tea towel"],
    ("Garden", "Tools", "Spades"): ["spade", "trowel", "shovel"],
    ("Garden", "Tools", "Shears"): ["secateurs", "hedge shears"],
    ("Garden", "Other", ""): ["gnome", "bird bath"],
    ("Gift cards", "", ""): ["gift card", "voucher"],
}
# Words that name only a branch.
VAGUE = {
    "Kitchen": ["kitchen essential", "gift for cooks"],
    "Cookware": ["cookware for all hobs", "cast iron classic"],
    "Appliances": ["2000 W appliance", "cordless breakfast helper"],
    "Garden": ["outdoor bargain", "allotment favourite"],
    "Tools": ["ash-handled tool", "forged hand tool"],
}
WORDS = "new red green blue large small classic deluxe compact family sale premium".split()  # noqa: SIM905


def listing(chance):
    path = chance.choice(list(TREE))
    level = chance.choices([0, 1, 2], weights=[1, 2, 7])[0]
    name = chance.choice(VAGUE.get(path[level], TREE[path]))
    return [" ".join([*chance.sample(WORDS, 6), name]).capitalize(), *path]


chance = random.Random(0)
for file, rows in (("catalogue.csv", 1500), ("new.csv", 500)):
    with Path(file).open("w", newline="", encoding="utf-8") as output:
        writer = csv.writer(output)
        writer.writerow(["title", "department", "aisle", "shelf"])
        writer.writerows(listing(chance) for _ in range(rows))
