"""A synthetic English-Japanese corpus with known links, from a small model-written grammar.

python demo/sample.py [PAIRS] > sample.tsv
"""

import sys
from random import Random

# A phrase is its English and its Japanese tokens. Tokens with the same mark are linked; None has no link.
Token = tuple[str, object]
Phrase = tuple[list[Token], list[Token]]


def _entries(text: str) -> list[tuple[str, str]]:
    return [(english, japanese) for english, japanese in (entry.split("=") for entry in text.split(", "))]


PEOPLE = _entries("teacher=先生, student=学生, doctor=医者, child=子供, lawyer=弁護士, farmer=農家, singer=歌手")
THINGS = _entries("book=本, letter=手紙, map=地図, photo=写真, newspaper=新聞, box=箱, clock=時計, key=鍵, umbrella=傘")
PLACES = _entries("station=駅, library=図書館, park=公園, school=学校, hospital=病院, market=市場, garden=庭")
DAYS = _entries("Monday=月曜日, Tuesday=火曜日, Friday=金曜日, Saturday=土曜日, Sunday=日曜日")
MANNERS = _entries("young=若い, kind=親切な, famous=有名な, busy=忙しい, cheerful=陽気な")
LOOKS = _entries("old=古い, new=新しい, small=小さな, large=大きな, beautiful=美しい")
ACTIONS = _entries("bought=買った, found=見つけた, sold=売った, lost=なくした, borrowed=借りた, hid=隠した")
DEEDS = _entries("waited=待った, worked=働いた, danced=踊った, slept=眠った, laughed=笑った, studied=勉強した")
DETERMINERS = _entries("the=, this=この, my=私の, our=私たちの, another=別の")
REPORTS = _entries("said=言った, thought=思った, heard=聞いた, wrote=書いた")
CONJUNCTIONS = _entries("because=ので, after=後で, when=ときに, although=のに")


def word(english: str, japanese: str) -> Phrase:
    mark = object() if english and japanese else None
    return [(token, mark) for token in english.split()], [(token, mark) for token in japanese.split()]


def arrange(parts: list[Phrase], japanese_order: list[int] | None = None) -> Phrase:
    """`parts` are in English order."""
    order = japanese_order or range(len(parts))
    return [token for part in parts for token in part[0]], [token for i in order for token in parts[i][1]]


class Grammar:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)

    def pick(self, entries: list[tuple[str, str]]) -> Phrase:
        return word(*self.random.choice(entries))

    def maybe(self, chance: float, phrase: Phrase) -> Phrase:
        return phrase if self.random.random() < chance else ([], [])

    def noun(self, nouns: list[tuple[str, str]], adjectives: list[tuple[str, str]]) -> Phrase:
        return arrange([self.pick(DETERMINERS), self.maybe(0.5, self.pick(adjectives)), self.pick(nouns)])

    def clause(self, particle: str) -> Phrase:
        subject = arrange([self.noun(PEOPLE, MANNERS), word("", particle)])
        thing = arrange([self.noun(THINGS, LOOKS), word("", "を")])
        place = self.maybe(0.6, arrange([word("at", "で"), self.noun(PLACES, LOOKS)], [1, 0]))
        company = self.maybe(0.3, arrange([word("with", "と"), self.noun(PEOPLE, MANNERS)], [1, 0]))
        day = self.maybe(0.4, arrange([word("on", "に"), self.pick(DAYS)], [1, 0]))
        deed = self.random.choice([arrange([self.pick(ACTIONS), thing], [1, 0]), self.pick(DEEDS)])
        return arrange([subject, deed, place, company, day], [0, 4, 3, 2, 1])

    def sentence(self) -> Phrase:
        speaker = arrange([self.noun(PEOPLE, MANNERS), word("", "は")])
        body = self.random.choice(
            [
                self.clause("は"),
                arrange([self.clause("は"), self.pick(CONJUNCTIONS), self.clause("が")], [2, 1, 0]),
                arrange([speaker, self.pick(REPORTS), word("that", "と"), self.clause("が")], [0, 3, 2, 1]),
            ]
        )
        return arrange([body, word(".", "。")])


def sample(pairs: int, seed: int = 1) -> str:
    """Lines of the stream: English, Japanese and the true links."""
    grammar, lines = Grammar(seed), []
    for _ in range(pairs):
        source, target = grammar.sentence()
        links = [f"{s}-{t}" for s, (_, a) in enumerate(source) for t, (_, b) in enumerate(target) if a and a is b]
        columns = [token for token, _ in source], [token for token, _ in target], links
        lines.append("\t".join(map(" ".join, columns)) + "\n")
    return "".join(lines)


if __name__ == "__main__":
    sys.stdout.buffer.write(sample(int(sys.argv[1]) if len(sys.argv) > 1 else 5000).encode())
