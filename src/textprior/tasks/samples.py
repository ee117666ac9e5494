"""The small synthetic tables that the manual's guides work on. The demo writes them."""

import csv
import datetime
import io
from pathlib import Path
from random import Random

from textprior.runtime.atomic import atomic_write
from textprior.tasks.demo import make_folder

Table = list[list[str]]  # the first row is the header


def write_samples(folder: Path) -> list[str]:
    """Write a subfolder of tables for each sample, and return the subfolders' names."""
    samples = {
        "tickets": _tickets(),
        "catalogue": _catalogue(),
        "helpdesk": _helpdesk(),
        "flats": _flats(),
    }
    for name, tables in samples.items():
        make_folder(folder / name)
        for file_name, rows in tables.items():
            text = io.StringIO()
            csv.writer(text, delimiter=";" if name == "tickets" else ",").writerows(rows)
            with atomic_write(folder / name / file_name) as file:
                file.write(text.getvalue().encode())
    return list(samples)


# Tickets, as a help desk exports them: semicolons, dotted dates and some wrong queues.

_TOPICS = {
    "billing": "invoice charge receipt card price overcharged payment statement",
    "delivery": "parcel courier late tracking address package doorstep depot",
    "login": "password locked code username reset sign-in account verification",
    "returns": "return refund exchange faulty label size broken warranty",
    "app": "crash screen update freezes button notification install version",
}
_FILLERS = "please help my order again today still with the about problem question since week"
_TICKET_COLUMNS = ["Id", "Opened", "Subject", "Channel", "Amount", "Queue", "Tags"]
_TICKET_DAYS = {
    "export.csv": range(300),
    "inbox.csv": range(300, 330),
    "fresh.csv": range(330, 360),
    "later.csv": range(360, 450),
}
_TICKETS_A_FILE = 600
_APP_LAUNCH_DAY = 360


def _tickets() -> dict[str, Table]:
    random = Random(0)
    tables = {}
    for place, (name, days) in enumerate(_TICKET_DAYS.items()):
        rows = [_TICKET_COLUMNS]
        for row in range(_TICKETS_A_FILE):
            day = days[row * len(days) // _TICKETS_A_FILE]
            rows.append(_ticket(random, place * _TICKETS_A_FILE + row, day))
        tables[name] = rows
    first_label = _TICKET_COLUMNS.index("Queue")
    tables["inbox.csv"] = [row[:first_label] for row in tables["inbox.csv"]]
    return tables


def _ticket(random: Random, number: int, day: int) -> list[str]:
    queues = [name for name in _TOPICS if name != "app" or day >= _APP_LAUNCH_DAY]
    queue = random.choice(queues)
    topics = [queue if random.random() < 0.75 else random.choice(queues) for _ in range(3)]
    words = [random.choice(_TOPICS[topic].split()) for topic in topics]
    words += random.sample(_FILLERS.split(), 3)
    random.shuffle(words)
    if random.random() < 0.04:  # misrouted
        queue = random.choice(queues)
    elif queue == "delivery" and random.random() < 0.5:  # two names for one queue
        queue = "shipping"
    opened = datetime.date(2024, 1, 1) + datetime.timedelta(day)
    channel = random.choice(["mail", "chat", "phone"])
    amount = (number * 37 % 90 + 5) * (4 if queue == "billing" else 1)
    subject = " ".join(words).capitalize()
    tags = ",".join(sorted(set(topics)))
    return [f"T{number}", f"{opened:%d.%m.%Y}", subject, channel, f"{amount},50", queue, tags]


# A shop's listings, on a tree of shelves.

# Each path, with words that name it exactly. Kitchen > Other and Gift cards end early.
_SHELVES = {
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
_VAGUE_NAMES = {
    "Kitchen": ["kitchen essential", "gift for cooks"],
    "Cookware": ["cookware for all hobs", "cast iron classic"],
    "Appliances": ["2000 W appliance", "cordless breakfast helper"],
    "Garden": ["outdoor bargain", "allotment favourite"],
    "Tools": ["ash-handled tool", "forged hand tool"],
}
_SALES_WORDS = "new red green blue large small classic deluxe compact family sale premium"


def _catalogue() -> dict[str, Table]:
    random = Random(0)
    header = ["title", "department", "aisle", "shelf"]
    return {
        "catalogue.csv": [header, *(_listing(random) for _ in range(1500))],
        "new.csv": [header, *(_listing(random) for _ in range(500))],
    }


def _listing(random: Random) -> list[str]:
    path = random.choice(list(_SHELVES))
    level = random.choices([0, 1, 2], weights=[1, 2, 7])[0]
    name = random.choice(_VAGUE_NAMES.get(path[level], _SHELVES[path]))
    words = random.sample(_SALES_WORDS.split(), 6)
    return [" ".join([*words, name]).capitalize(), *path]


# A help desk that starts from a list of classes.

# Each class's description, and what its customers write.
_CLASSES = {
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
_OPENINGS = ["", "Hello, ", "Hi team, ", "Good morning, ", "Sorry to ask again, but "]
_PRODUCTS = ["kettle", "lamp", "jacket", "radio", "tablet", "blender", "watch", "heater"]
_CLOSINGS = ["", " Thanks.", " Please help.", " It is urgent.", " Any news?"]


def _helpdesk() -> dict[str, Table]:
    random = Random(0)
    descriptions = [[name, description] for name, (description, _) in _CLASSES.items()]
    return {
        "classes.csv": [["label", "text"], *descriptions],
        "inbox.csv": [["text", "label"], *(_request(random) for _ in range(500))],
        "later.csv": [["text", "label"], *(_request(random) for _ in range(200))],
    }


def _request(random: Random) -> list[str]:
    label = random.choice(list(_CLASSES))
    request = random.choice(_CLASSES[label][1].split("|"))
    product = random.choice(_PRODUCTS)
    opening, closing = random.choice(_OPENINGS), random.choice(_CLOSINGS)
    return [f"{opening}{request} ({product}).{closing}", label]


# Flats to let, with their rents. One rent is a typing slip.

_RENTS = {"studio": 450, "flat": 700, "maisonette": 950, "penthouse": 2100}
_FEATURES = {"renovated": 1.2, "with garden": 1.15, "furnished": 1.1, "near the ring road": 0.85}
_CITIES = {"Leeds": 1.0, "Bristol": 1.3, "Hull": 0.7}
_PRAISE = "bright quiet lovely modern charming spacious central cosy"


def _flats() -> dict[str, Table]:
    random = Random(0)
    header = ["advert", "city", "area", "rent"]
    let, new = ([_advert(random) for _ in range(count)] for count in (1200, 400))
    let[41][-1] = let[41][-1].replace(".", "") + "0.00"
    return {"let.csv": [header, *let], "new.csv": [header, *new]}


def _advert(random: Random) -> list[str]:
    kind, city = random.choice(list(_RENTS)), random.choice(list(_CITIES))
    feature, area = random.choice(list(_FEATURES)), random.randint(30, 120)
    rent = _RENTS[kind] * _FEATURES[feature] * _CITIES[city] * (area / 70) ** 0.4
    rent *= random.lognormvariate(0, 0.12)
    advert = f"{' '.join(random.sample(_PRAISE.split(), 3))} {kind}, {feature}".capitalize()
    return [advert, city, str(area), f"{rent:.2f}"]
