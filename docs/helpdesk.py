"""Write a synthetic helpdesk for guides/no-labels.md: classes.csv, inbox.csv and later.csv."""

import csv
import random
from pathlib import Path

# Each class's description, and what its customers write.
CLASSES = {
    "billing": (
        "Invoices, charges and ways to pay.",
        "I was charged twice|my card was declined|the VAT looks wrong|can I pay in instalments"
        "|my voucher was not applied|I need a receipt for my employer",
    ),
    "delivery": (
        "Where a parcel is, and when it will come.",
        "the courier never came|tracking has not moved|it went to my neighbour|nothing has arrived"
        "|can you leave it in the porch|customs are holding it",
    ),
    "returns": (
        "Sending an item back for a refund or an exchange.",
        "I want my money back|it is too small|I need a label for the box|I changed my mind"
        "|can I swap it for blue|the courier has not collected it",
    ),
    "faults": (
        "A product that is broken or does not work.",
        "it will not turn on|the screen is cracked|it smells of burning|a part is missing"
        "|the battery will not charge|is this under warranty",
    ),
    "account": (
        "Logging in, passwords and personal details.",
        "I am locked out|the code never reaches my phone|I have a new surname|delete all my data"
        "|stop sending me newsletters|someone else placed an order as me",
    ),
    "stock": (
        "",
        "when will you have more|it says sold out|does the Leeds shop have one|can I pre-order"
        "|does it come in green|has it been discontinued",
    ),
}
OPENINGS = ["", "Hello, ", "Hi team, ", "Good morning, ", "Sorry to ask again, but "]
PRODUCTS = ["kettle", "lamp", "jacket", "radio", "tablet", "blender", "watch", "heater"]
CLOSINGS = ["", " Thanks.", " Please help.", " It is urgent.", " Any news?"]


def ticket(chance):
    label = chance.choice(list(CLASSES))
    request = chance.choice(CLASSES[label][1].split("|"))
    product = chance.choice(PRODUCTS)
    return [f"{chance.choice(OPENINGS)}{request} ({product}).{chance.choice(CLOSINGS)}", label]


def write(file, header, rows):
    with Path(file).open("w", newline="", encoding="utf-8") as output:
        csv.writer(output).writerows([header, *rows])


chance = random.Random(0)
write("classes.csv", ["label", "text"], [[name, one[0]] for name, one in CLASSES.items()])
write("inbox.csv", ["text", "label"], [ticket(chance) for _ in range(500)])
write("later.csv", ["text", "label"], [ticket(chance) for _ in range(200)])
