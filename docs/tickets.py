"""Write the synthetic support tickets that the manual works on, in the current folder."""

import csv
import datetime
import random
from pathlib import Path

TOPICS = {
    "billing": "invoice charge receipt card price overcharged payment statement",
    "delivery": "parcel courier late tracking address package doorstep depot",
    "login": "password locked code username reset sign-in account verification",
    "returns": "return refund exchange faulty label size broken warranty",
    "app": "crash screen update freezes button notification install version",
}
FILLERS = "please help my order again today still with the about problem question since week"
draw = random.Random(0)


def ticket(number: int, day: int) -> list[str]:
    queues = list(TOPICS)[: 4 if day < 360 else 5]  # the app is launched in the second year
    queue = draw.choice(queues)
    topics = [queue if draw.random() < 0.75 else draw.choice(queues) for _ in range(3)]
    words = [draw.choice(TOPICS[topic].split()) for topic in topics]
    words += draw.sample(FILLERS.split(), 3)
    draw.shuffle(words)
    if draw.random() < 0.04:  # misrouted
        queue = draw.choice(queues)
    elif queue == "delivery" and draw.random() < 0.5:  # two names for one queue
        queue = "shipping"
    opened = datetime.date(2024, 1, 1) + datetime.timedelta(day)
    channel = draw.choice(["mail", "chat", "phone"])
    amount = f"{(number * 37 % 90 + 5) * (4 if queue == 'billing' else 1)},50"
    subject, tags = " ".join(words).capitalize(), ",".join(sorted(set(topics)))
    return [f"T{number}", f"{opened:%d.%m.%Y}", subject, channel, amount, queue, tags]


FILES = {
    "export": (0, 300, 7),
    "inbox": (300, 330, 5),
    "fresh": (330, 360, 7),
    "later": (360, 450, 7),
}
for place, (name, (first, last, columns)) in enumerate(FILES.items()):
    rows = [ticket(600 * place + row, first + row * (last - first) // 600) for row in range(600)]
    with Path(f"{name}.csv").open("w", newline="") as file:
        header = ["Id", "Opened", "Subject", "Channel", "Amount", "Queue", "Tags"]
        csv.writer(file, delimiter=";").writerows(row[:columns] for row in [header, *rows])
