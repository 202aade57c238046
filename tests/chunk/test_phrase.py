"""`mr-chunk --mode phrase`. In the model-written sentences, `|` marks where they may be cut."""

import re
from fractions import Fraction
from itertools import accumulate, combinations, pairwise, product
from random import Random

import pytest
from support import block_of, chunked, line_of, links_of, random_pair, reordered, rows_of, shared, shell, tag, tokens

from mrtools.chunk.phrase import Phrase
from mrtools.text.brackets import find_enclosed
from mrtools.text.tagging import Language, language_of
from mrtools.text.words import tokenize

BOLD = Phrase(1, Fraction(0))
SENTENCES = [
    "巡拝するのは、|二十五箇所の|寺である|。",
    "藤原道長は|1,000人の|兵を|京都大学に|送らなかった|。",
    "彼は|「本を読め」と|東京（昔の江戸）で|言いました|。",
    "김철수 교수는| 새로운 은행 계좌를| 서울에서| 만들 수 있었다|.",
    '그는| "책을 읽어라"라고| 학교(서울에 있는 곳)에서| 말했다|.',
    "이 값을| 프로그램에서| 수정하지 마십시오|.",
    "研究人员|在北京大学|发现了|三种新材料|。",
    "他|在《人民日报的故事》中|看到了|马丁·路德·金|。",
    "Gestern| hat Angela Merkel| in der Stadt (nahe bei Bonn)| mit 1.000 Gästen| gesprochen|.",
    "सरकार ने| दिल्ली में| किताबों को| खरीदा|।",
]


def order_of(row):
    spans = [span.split("-") for chunk in tag(row, "chunks").split() for span in chunk.split(":")[1].split(",")]
    return [word for span in spans for word in range(int(span[0]), int(span[-1]) + 1)]


def shuffled_pair(words, random, *tags):
    """The source has the words in a few random blocks, which pays no heed to the grammar."""
    edges = sorted({0, len(words), *random.choices(range(len(words)), k=4)})
    blocks = [range(*edge) for edge in pairwise(edges)]
    links = list(enumerate(word for block in random.sample(blocks, len(blocks)) for word in block))
    return line_of([f"s{i}" for i in range(len(words))], words, links, *tags)


def guesses(links, k, rate):
    needs = {t: max(s for s, other in links if other == t) for _, t in links}
    return sum(need >= k + t // rate for t, need in needs.items())


def crossings(links):
    return sum((s - s2) * (t - t2) < 0 for (s, t), (s2, t2) in combinations(links, 2))


def split(text, form, random):
    """The tokens and the tags."""
    words = tokenize(text).split()
    if form == "raw" and " " in text:
        return text.split(), []
    if form == "ours":
        return words, [shell("mr-tokenize", f"a\t{text}\n").rows[0][-1]]
    if form == "@@":
        return [part + "@@" * (i < len(word) - 1) for word in words for i, part in enumerate(word)], []
    if form == "▁":
        return re.findall("▁?[^▁]", "▁" + text.replace(" ", "▁")), []
    return words, []


@pytest.mark.parametrize("form", ["raw", "ours", "tokens", "@@", "▁"])
@pytest.mark.parametrize("sentence", SENTENCES)
def test_whatever_the_links_only_whole_phrases_move(sentence, form):
    def size(text):
        return len(re.sub("[ ▁]|@@", "", text))

    random = Random(0)
    words, tags = split(sentence.replace("|", ""), form, random)
    borders, ends = (
        set(accumulate(map(size, sentence.replace("、", "|、").split("|")))),
        [*accumulate(map(size, words))],
    )
    rows = rows_of(chunked("".join(shuffled_pair(words, random, *tags) for _ in range(200)), BOLD))
    broken = {ends[a] for row in rows for a, b in pairwise([*order_of(row), len(words)]) if b != a + 1}
    assert broken and broken <= borders


@pytest.mark.parametrize(
    ("source", "target", "links", "expected"),
    [
        (
            "the cat chased a mouse in the garden .",
            "猫 が 庭 で ネズミ を 追いかけ た 。",
            "1-0 2-6 2-7 4-4 5-3 7-2 8-8",
            "猫 が 追いかけ た ネズミ を 庭 で 。",
        ),
        ("I read books in Seoul.", "나는 서울에서 책을 읽었다.", "0-0 1-3 2-2 3-1 4-1", "나는 읽었다 책을 서울에서."),
        # It takes several exchanges to bring the topic, the verb and its object into line.
        (
            "teacher lost books at school after farmers danced",
            "農家 が 踊った 後で 先生 は 学校 で 本 を なくした 。",
            "0-4 1-10 2-8 3-7 4-6 5-3 6-0 7-2\tmr:rate=1",
            "先生 は なくした 本 を 学校 で 踊った 後で 農家 が 。",
        ),
        # A user's tokeniser has split morphemes and a name.
        (
            "he calls the good old sys.exit",
            "그 는 sys . exit 를 부른다 .",
            "0-0 1-6 5-2 5-4\tmr:rate=1",
            "그 는 부른다 sys . exit 를 .",
        ),
        # A modifier may follow its noun before a pause.
        ("he read books of Taro", "彼 が 太郎 の 本 を 読ん だ", "0-0 1-6 2-4 3-3 4-2", "彼 が 読ん だ 本 を 太郎 の"),
        # The comma that ends a clause stays at its end, even if it is written on a word.
        ("reads books and he came", "책을 읽고, 그가 왔다", "0-1 1-0 3-2 4-3", "읽고 책을, 그가 왔다"),
        # A clause that opens with a conjunction does not pass the one before it.
        (
            "he came although we left",
            "我们 走 了 ， 但是 他 来 了",
            "0-5 1-6 2-4 3-0 4-1",
            "我们 走 了 ， 但是 他 来 了",
        ),
        # A conjunction that opens a sentence stays there.
        ("came he but", "しかし 、 彼 が 来 た", "0-4 1-2 2-0", "しかし 、 来 た 彼 が"),
        # An argument stays inside its relative clause.
        (
            "came men who bought books",
            "책을 산 남자가 왔다",
            "0-3 1-2 3-1 4-0",
            "왔다 남자가 책을 산",
        ),
        # Nothing leaves its sentence, or passes the final punctuation that is written on a word.
        ("came he read I books", "나는 책을 읽었다. 그가 왔다.", "0-4 1-3 2-2 3-0 4-1", "나는 책을 읽었다. 왔다 그가."),
        # A short word with a full stop may end a sentence.
        (
            "u v w x y z",
            "Geht ins Haus. Esst dort , und schlaft",
            "0-7 1-6 2-0 3-2 4-3 5-4",
            "Geht ins Haus. Esst und schlaft , dort",
        ),
        # The closing mark stays last with the full stop, so the quotation stays too.
        ('"Read books," he said.', '그는 말했다 "책을 읽어라."', "0-3 1-2 2-0 3-1", '그는 말했다 "책을 읽어라."'),
        # Nothing passes a bracket without a partner.
        ("v w x y z", "그는 책을) 오늘도 학교에서 읽었다", "0-4 1-3 2-2 3-1 4-0", "그는 책을) 오늘도 읽었다 학교에서"),
    ],
)
def test_examples(source, target, links, expected):
    assert rows_of(reordered(chunked(f"{source}\t{target}\t{links}\n", BOLD)))[0][1] == expected


def test_moves_lessen_crossings_and_are_fewer_at_a_higher_cost():
    random, counts = Random(1), []
    sentences = [tokenize(sentence.replace("|", "")).split()[:-1] for sentence in SENTENCES]
    text = "".join(shuffled_pair(random.choice(sentences), random) for _ in range(500))
    for cost in 0, 4, 1000:
        counts.append(0)
        for row in rows_of(chunked(text, Phrase(2, Fraction(cost), Fraction(3, 2)))):
            order, links = order_of(row), links_of(row[2])
            if order != sorted(order):
                moved = {(s, order.index(t)) for s, t in links}
                assert crossings(moved) < crossings(links)
                spared = guesses(links, 2, Fraction(3, 2)) - guesses(moved, 2, Fraction(3, 2))
                assert spared + (crossings(links) - crossings(moved)) * 0.03 > cost / 2
                counts[-1] += 1
    assert counts[0] > counts[1] > counts[2] == 0
    assert {len(tag(row, "chunks").split()) for row in rows_of(chunked(text, Phrase(100)))} == {1}


def exchanges(phrases, need, at_pause):
    """Every order of the words that nested exchanges give, with its breaks."""

    def uncrossed(first, second):
        return sum((need[a] > need[b]) - (need[a] < need[b]) for a in sum(first, ()) for b in sum(second, ()))

    if len(phrases) == 1:
        yield phrases[0], 0
    for cut in range(1, len(phrases)):
        left, right = phrases[:cut], phrases[cut:]
        allowed = uncrossed(left, right) > 0 and uncrossed(left[:1], right) >= 0
        passes_earlier = min(need[word] for word in sum(left, ())) < min(need[word] for word in sum(right, ()))
        exchanged = right, left, 2 - at_pause + 4 * passes_earlier
        for first, second, breaks in [(left, right, 0), *[exchanged] * allowed]:
            for (a, of_a), (b, of_b) in product(exchanges(first, need, False), exchanges(second, need, at_pause)):
                yield a + b, of_a + of_b + breaks


def test_the_order_is_the_cheapest_of_all():
    random, lines, cases = Random(4), [], []
    for _ in range(150):
        texts = [*random.choices(["책을", "서울 학교에서", "한국 은행 계좌로"], k=random.randint(1, 4)), "읽었다"]
        words, edges = " ".join(texts).split(), [0, *accumulate(len(text.split()) for text in texts)]
        need = [random.randrange(7) for _ in words]
        if len(words) <= 7:  # the links of more words may be scattered, and not be trusted
            lines.append(line_of([f"s{i}" for i in range(7)], words, [(s, t) for t, s in enumerate(need)]))
            cases.append(([tuple(range(*edge)) for edge in pairwise(edges)], need))
    rows, moved = rows_of(chunked("".join(lines), Phrase(2, rate=Fraction(1)))), 0
    for row, (phrases, need) in zip(rows, cases, strict=True):
        costs = {}
        for order, breaks in exchanges(phrases, need, True):
            links = [(need[word], at) for at, word in enumerate(order)]
            cost = guesses(links, 2, 1) + Fraction(3 * crossings(links), 100) + Fraction(breaks, 4)
            costs[order] = min(cost, costs.get(order, cost))
        if guesses([(s, t) for t, s in enumerate(need)], 2, 1):
            assert costs[tuple(order_of(row))] == min(costs.values())
            moved += order_of(row) != sorted(order_of(row))
    assert moved > 30


def test_a_tangle_is_made_only_where_it_spares_many_guesses():
    source = "books of the old famous painter Taro Yamada in Kyoto he read"
    target = "京都 の 有名 な 老 画家 山田 太郎 の 本 を 彼 が 読ん だ"
    line = f"{source}\t{target}\t0-9 3-4 4-2 5-5 6-7 7-6 9-0 10-11 11-13\tmr:rate=1\n"
    bold, cautious = (rows_of(reordered(chunked(line, Phrase(1, Fraction(cost)))))[0][1] for cost in ("0.25", "4"))
    assert bold.startswith("本 を") and bold.endswith("彼 が 読ん だ")
    assert cautious == target


@pytest.mark.parametrize(
    ("source", "target", "links"),
    [
        ("books of Taro he read", "太郎 の 本 を 彼 が 読ん だ", "0-2 1-1 2-0 3-4 4-6"),  # 太郎 の would modify 彼
        ("men who bought books came", "책을 산 남자가 왔다", "0-2 2-1 3-0 4-3"),  # 책을 산 would modify 왔다
    ],
)
def test_one_guess_is_not_worth_a_tangle(source, target, links):
    line = f"{source}\t{target}\t{links}\tmr:rate=1\n"
    bold, usual = (rows_of(reordered(chunked(line, Phrase(2, cost))))[0][1] for cost in (0, Fraction(1, 2)))
    assert bold != usual == target


def test_a_verb_does_not_pass_a_subject_that_the_source_has_first():
    line = "this teacher waited at the old library on Tuesday\tこの 先生 は 火曜日 に 古い 図書館 で 待った"
    line += "\t0-0 1-1 2-8 3-7 5-5 6-6 7-4 8-3\n"
    assert rows_of(reordered(chunked(line, Phrase())))[0][1].startswith("この 先生 は 待った")


def test_a_pair_whose_links_cannot_be_trusted_stays():
    source, target = [f"s{i}" for i in range(20)], ["책을"] * 20

    def moves(links):
        return " " in tag(rows_of(chunked(line_of(source, target, links), Phrase()))[0], "chunks")

    assert moves([(19 - t, t) for t in range(20)])
    assert not moves([(19 - t, t) for t in range(5)])
    assert not moves([(t * 7 % 20, t) for t in range(20)])


@pytest.mark.parametrize(
    ("text", "inside", "unpaired"),
    [
        ("a (b [c] d) „e“ «f «g» h» 「i」", ["(b [c] d)", "„e“", "«f «g» h»", "「i」"], ""),
        ("don't the students' 'own book' , it 's ok", ["'own book'"], ""),
        ("'파이썬'을 &quot; a &quot;", ["'파이썬'", "&quot; a &quot;"], ""),
        ('1) a "b (c', [], ')"('),
    ],
)
def test_brackets_are_paired(text, inside, unpaired):
    found = find_enclosed(text)
    assert [text[start:end] for start, end in found.pairs] == inside
    assert "".join(text[at] for at in sorted(found.unpaired)) == unpaired


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("os.path와 sys.path를 쓴다", Language.KOREAN),
        ("藤原道長権大納言従三位", Language.JAPANESE),
        ("目的は不明である", Language.JAPANESE),
        ("這是我們的書", Language.CHINESE),
        ("The word 東京 means eastern capital", Language.OTHER),
    ],
)
def test_the_script_chooses_the_tagger(text, language):
    assert language_of(text) is language


@pytest.mark.parametrize("subword", [None, "auto", "@@", "▁"])
def test_any_text_gives_valid_chunks_that_depend_on_no_other_line(subword):
    random, lines = Random(2), []
    words = tokens(tokenize(" ".join(SENTENCES).replace("|", "")))
    odd = [*"()「」\"'“,、.。:▁\u3000\u200b\x0b\x85\u2028\u0301𠮷", "@@", "a@@", "▁책을", "EOS", "&", "(a)", "しかし"]
    for _ in range(1500):
        source, target, links = random_pair(random, 14)
        start = random.randrange(len(words) - len(target))
        target = [random.choice(odd) if random.random() < 0.3 else word for word in words[start : start + len(target)]]
        if subword == "▁":
            source, target = (["▁" * (random.random() < 0.9) + word for word in side] for side in (source, target))
        spacing = "".join(random.choice(["w", "w", "_w", "zw"]) for _ in target)
        lines.append(line_of(source, target, links, *[f"mr:target-spacing={spacing}"] * random.randrange(2)))
    options = {"subword": subword, "pin": subword != "@@"}
    whole = chunked("".join(lines), BOLD, **options)
    assert block_of(whole, needs="chunks").workable.all()
    assert sum(order_of(row) != sorted(order_of(row)) for row in rows_of(whole)) > 30
    assert rows_of(chunked("".join(reversed(lines)), BOLD, **options)) == rows_of(whole)[::-1]


def test_the_longest_line():
    line = line_of([f"s{i}" for i in range(1000)], ["책을"] * 1000, [(999 - t, t) for t in range(1000)])
    order = order_of(rows_of(chunked(line, Phrase()))[0])
    assert order != sorted(order) == list(range(1000))


def test_the_command_gives_the_same_in_any_number_of_processes():
    random = Random(3)
    text = "".join(shuffled_pair(tokenize(line.replace("|", "")).split(), random) for line in SENTENCES * 20)
    one, two = (shell(f"mr-chunk -k 1,3 --rate 1 --threads {n}", text) for n in (1, 2))
    assert one.out == two.out
    assert [tag(row, "variant") for row in one.rows[:2]] == ["k1-cost0.5", "k3-cost0.5"]
    alone = rows_of(chunked(text, Phrase(3, rate=Fraction(1))))
    assert [tag(row, "chunks") for row in one.rows[1::2]] == [tag(row, "chunks") for row in alone]


def test_few_korean_sentences_with_known_trees_are_damaged():
    files = " ".join(str(shared(f"data/{name}/enko.tsv")) for name in ("ntrex", "phrases"))
    report = shell(f"cat {files} | mr-align | tail -n 500 | mr-chunk | {shared('reference/damage.py')}")
    moved, torn, _, sound, _ = map(int, re.findall(r"(\d+)%", report.out))
    assert moved > 20 and torn <= 12 and sound >= 50
