"""The fixed prompts on which drafting is measured. Tune on others."""

INVENTORY = '''
class Inventory:
    """Counts the parts on the shelves of a workshop."""

    def __init__(self):
        self.items = {}

    def add(self, name, count):
        if count <= 0:
            raise ValueError("count must be positive")
        self.items[name] = self.items.get(name, 0) + count

    def remove(self, name, count):
        if self.items.get(name, 0) < count:
            raise KeyError(f"not enough of {name}")
        self.items[name] -= count
        if self.items[name] == 0:
            del self.items[name]

    def low_stock(self, threshold=5):
        return sorted(name for name, count in self.items.items() if count < threshold)
'''

RETRY = """
async function fetchWithRetry(url, attempts) {
  var delay = 250;
  for (var attempt = 1; attempt <= attempts; attempt++) {
    try {
      var response = await fetch(url, { headers: { Accept: "application/json" } });
      if (response.ok) return await response.json();
      if (response.status < 500) throw new Error("request refused: " + response.status);
    } catch (error) {
      if (attempt === attempts) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, delay));
    delay = Math.min(delay * 2, 8000);
  }
  throw new Error("no answer from " + url);
}
"""

SEARCH = """
int find_index(const int *values, int count, int wanted) {
    int low = 0;
    int high = count - 1;
    while (low <= high) {
        int middle = low + (high - low) / 2;
        if (values[middle] == wanted) {
            return middle;
        } else if (values[middle] < wanted) {
            low = middle + 1;
        } else {
            high = middle - 1;
        }
    }
    return -1;
}
"""

NOTICE = """\
The allotment gates will be locked at dusk from the first of November, and the water suply will be \
turned off a week later to protect the pipes from frost. Please empty your hoses and bring home any \
tools that you want to keep dry. The commitee has ordered two loads of compost, which will be left \
beside the north hedge; take no more than four barrows for each plot. Bonfires are allowed only on \
Saturdays, and never when the wind blows towards the school. Rents for next year are due by the end of \
January and can be paid at the hut on any Sunday morning."""

FERRY = """\
The island ferry runs all year between the town quay and the lighthouse pier. From April to September \
there are six crossings a day, and the last boat back leaves the island at a quarter past seven. In \
winter there are only two crossings, and none on Sundays. Bicycles travel free of charge, but they must \
be stowed on the lower deck and cannot be carried when the wind is above force six. Dogs are welcome if \
they are kept on a lead and stay out of the saloon. If a crossing is cancelled because of the weather, \
passengers may either use their ticket on any day within the next three months or ask for a full refund \
at the harbour office. Passengers who use a wheelchair should ring the day before, because the ramp at \
the lighthouse pier cannot be used within an hour of low tide."""

ORDER = """\
Order 58213, placed on 14 March by the Riverside Bakery, is to be delivered to 7 Mill Lane before nine \
in the morning. It is for 12 sacks of strong white flour at 18.50 each, 4 boxes of dried yeast at 6.20 \
each, and 3 tubs of clear honey at 11.75 each. The driver should use the side entrance."""

STATIONS = """\
At noon the station at North Ridge reported 4 degrees, a westerly wind and light snow. Harbour Point had \
9 degrees, a southerly wind and steady rain. At Long Meadow it was 7 degrees with a northerly wind and \
thick fog, and Quarry Hill measured 5 degrees, an easterly wind and a clear sky."""


def ask(text: str, **fields: object) -> dict:
    return {"messages": [{"role": "user", "content": text}], **fields}


def edit(change: str, language: str, code: str) -> dict:
    return ask(f"{change} Reply with the whole code.\n\n```{language}{code}```")


def answer(question: str) -> dict:
    return ask(f'Read this document:\n\n"{FERRY}"\n\n{question}')


def record(**properties: object) -> dict:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def extract(what: str, text: str, schema: dict) -> dict:
    form = {"type": "json_schema", "json_schema": {"name": "result", "schema": schema}}
    return ask(f"Extract {what} as JSON.\n\n{text}", response_format=form)


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
ORDER_LINE = record(product=TEXT, quantity=NUMBER, unit_price=NUMBER)
REPORT = record(station=TEXT, temperature=NUMBER, wind_direction=TEXT, conditions=TEXT)

PROMPTS = {
    "editing": [
        edit("Rename the attribute `items` to `stock`.", "python", INVENTORY),
        edit("Replace each `var` with `let` or `const`.", "javascript", RETRY),
        edit("Rename `low` to `left` and `high` to `right`.", "c", SEARCH),
        ask(f"Correct the spelling in this notice, and reply with the whole notice.\n\n{NOTICE}"),
    ],
    "document": [
        answer("What happens if a crossing is cancelled? Quote the document."),
        answer("What are the rules for bicycles and for dogs?"),
        answer("What should a wheelchair user who travels in winter know?"),
    ],
    "json": [
        extract(
            "the order",
            ORDER,
            record(
                order_number=NUMBER, customer=TEXT, address=TEXT, lines={"type": "array", "items": ORDER_LINE}
            ),
        ),
        extract("the weather reports", STATIONS, record(reports={"type": "array", "items": REPORT})),
    ],
    "prose": [
        ask("Write a story about a lighthouse keeper who finds something strange on the beach."),
        ask("Explain to a curious child why the seasons change."),
        ask("Write a letter to a friend about your first week in a new city."),
    ],
}
