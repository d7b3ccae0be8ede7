"""Evidence metrics from text alone, against oracles that know where each passage came from."""

import gzip
import json
import random
import re
import unicodedata
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import DATA, evalsmith, needs_data, write

from evalsmith import InputError, compare_configs, evaluate_retrieval, generate_report

QUOTE = "Returns are accepted for 30 days from the date of delivery."
PUBLIC = DATA / "evidence"


def scores(quotes, passages, *metrics):
    labels = [{"id": "q", "evidence": quotes}]
    return evaluate_retrieval(labels, {"q": passages}, metrics=metrics).metrics


def recall(quote, *passages):
    return scores([quote], list(passages), "evidence_recall@1000")["evidence_recall@1000"]


def test_hand_computed_values():
    quotes = ["The ring pulses blue.", "Hold the dial for three seconds now."]
    passages = [
        "Nothing of use.",
        "The ring pulses blue. Hold the dial for",
        " three seconds now. Bye",
    ]
    result = evaluate_retrieval(
        [{"id": "q", "evidence": quotes}],
        {"q": passages},
        k=[1, 2, 3],
        metrics=["evidence_recall@25c", "evidence_precision@25c", "hit_rate@15c", "mrr@1"],
    )
    expected = {
        "evidence_recall@2": 38 / 57,
        "evidence_precision@2": 38 / 54,
        "evidence_iou@2": 38 / (54 + 19),
        "evidence_complete@2": 0,
        "evidence_recall@3": 1,
        "evidence_precision@3": 57 / 77,
        "evidence_complete@3": 1,
        "evidence_recall@25c": 10 / 57,
        "evidence_precision@25c": 10 / 25,
        "hit_rate@1": 0,
        "hit_rate@2": 1,
        "hit_rate@15c": 0,
        "mrr": 0.5,
        "mrr@1": 0,
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)
    assert result.characters == {"1": 15, "2": 54, "3": 77, "15c": 15, "25c": 25, "4000c": 77}


@pytest.mark.parametrize(
    "passage",
    [
        "It\u2019s \u201ccaf\u00e9\u201d \ufb01ve 5 times.",
        unicodedata.normalize("NFD", 'It\'s "caf\u00e9" five 5 times.'),
        'IT \' S\n"CAF\u00c9"\u00a0fi\u00adve\t\uff15   times .',
    ],
)
def test_how_a_text_is_spelt_does_not_matter(passage):
    quote = 'It\'s "caf\u00e9" five 5 times.'
    assert recall(quote, f"Before. {passage} After.") == recall(passage, quote) == 1


@pytest.mark.parametrize(
    "title",
    [
        "Shop policy\n\n",
        "# Shop policy\n",
        "Shop policy: ",
        "Shop policy. ",
        "[policy.md] ",
        "Shop - ",
        "file: policy.md\npage: 3\n\n",
        "This chunk is from the shop's terms. It is about sending goods back.\n\n",
    ],
)
def test_a_title_in_front_of_a_chunk_does_not_matter(title):
    for chunk in (QUOTE[16:] + " Refunds take a week.", QUOTE[16:44], "Hello. " + QUOTE[:30]):
        assert recall(QUOTE, title + chunk) == recall(QUOTE, chunk) > 0.4


def test_a_title_with_only_a_space_after_it_is_known_by_recurring():
    others = ["Shop policy We ship daily.", "Shop policy Gifts are wrapped."]
    quote = f"Unless the goods were made to order: {QUOTE}"
    assert recall(quote, f"Shop policy {QUOTE[21:]}", *others) == recall(quote, QUOTE[21:]) > 0


@pytest.mark.parametrize(
    ("quote", "passage"),
    [
        *((QUOTE, QUOTE.replace("30", other)) for other in ("60", "14", "3", "300", "130", "0")),
        (QUOTE, "Exchanges are accepted for 30 days from the date of delivery."),
        (QUOTE, "Gift cards are accepted for 30 days in our shops."),
        (QUOTE, "We count the days from the date of delivery. Returns cost nothing."),
        (QUOTE, "Returns"),
        ("30 days is the limit for returns.", "60 days is the limit for returns."),
        ("30 days is the limit for returns.", "130 days is the limit for returns."),
        ("15 days is the limit for returns.", "5 days is the limit for returns."),
        ("The monthly fee is $5", "Prices. The monthly fee is $50 a seat."),
        ("The monthly fee is $5", "The monthly fee is $5.99."),
        ("Fee: 30 dollars. Payable at the desk.", "Fee: 60 dollars. Payable at the desk."),
        ("Aurora: sleeps four and has a stove.", "Borealis: sleeps four and has a stove."),
        (
            "返品は商品の到着から30日以内に受け付けます。",
            "返品は商品の到着から60日以内に受け付けます。",
        ),
    ],
)
def test_shared_words_and_other_numbers_earn_nothing(quote, passage):
    assert recall(quote, passage) == recall(quote, f"Terms\n\n{passage}") == 0


def test_a_quote_with_a_document_counts_only_there():
    labels = [{"id": "q", "evidence": [{"quote": QUOTE, "doc": "terms"}]}]
    run = {"q": [{"id": "old#1", "text": QUOTE}, {"id": "terms#4", "text": QUOTE}]}
    assert evaluate_retrieval(labels, run, chunks={"separator": "#"}).metrics["mrr"] == 0.5
    (warning,) = evaluate_retrieval(labels, run).warnings
    assert warning.code == "nothing_judged" and "old#1" in warning.message
    with pytest.raises(InputError, match="which document each quote is from"):
        evaluate_retrieval(labels, {"q": [QUOTE]})


def test_repeated_quotes_count_once():
    assert (
        scores([QUOTE, QUOTE, QUOTE[8:30]], [QUOTE + "x" * len(QUOTE)])["evidence_precision@1"]
        == 0.5
    )


texts = st.text("ab c.\n,T\u00e9\u304c\u8fd4\ufb01", min_size=1, max_size=120)


@st.composite
def chunked_documents(draw):
    """A quote, and its document cut anywhere, in any order."""
    before, quote, after = (draw(texts) for _ in range(3))
    assume(quote.strip())
    text = before + quote + after
    cuts = sorted(draw(st.sets(st.integers(1, len(text) - 1), max_size=40)))
    overlap = draw(st.sampled_from([0, 0, 3, 20]))
    chunks = [text[max(a - overlap, 0) : b] for a, b in pairwise([0, *cuts, len(text)])]
    title = draw(st.sampled_from(["", "", "Guide\n\n", "Guide: "]))
    tidy = draw(st.sampled_from([str, str.strip]))
    return quote, [title + tidy(chunk) for chunk in draw(st.permutations(chunks))]


@given(chunked_documents())
def test_any_chunking_of_a_document_holds_all_of_its_evidence(case):
    quote, chunks = case
    assert recall(quote, *chunks) == 1


@given(chunked_documents())
def test_recall_never_falls_as_the_cut_off_grows(case):
    quote, chunks = case
    for names in (
        [f"evidence_recall@{k}" for k in range(1, len(chunks) + 1)],
        [f"evidence_recall@{size}c" for size in range(1, 400, 7)],
    ):
        found = scores([quote], chunks, *names)
        rising = [found[name] for name in names]
        assert rising == sorted(rising)
        assert all(0 <= score <= 1 for score in found.values())


PROSE = (Path(__file__).parents[2] / "LICENSE").read_text()
ranges = st.tuples(st.integers(100, 500), st.integers(30, 200)).map(lambda r: (r[0], sum(r)))


@given(st.lists(ranges, min_size=1, max_size=6))
def test_repeated_and_overlapping_passages_never_count_twice(places):
    start, end = PROSE.index("to use, copy"), PROSE.index("furnished")
    quote, passages = PROSE[start:end].strip(), [PROSE[a:b] for a, b in places]
    held = {at for a, b in places for at in range(max(a, start), min(b, start + len(quote)))}
    once = recall(quote, *passages)
    assert once == recall(quote, *passages, *passages)
    # The last few words of a quote may be filled in by the same words from elsewhere.
    assert once * len(quote) <= len(held) + 25


def invented(rng, letters, between, ends):
    """Sentences of words that are as unevenly common as a language's."""
    words = [
        "".join(rng.choices(letters, k=rng.randint(1, 3 if between == "" else 9)))
        for _ in range(900)
    ]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    sentences = (
        between.join(rng.choices(words, weights, k=rng.randint(6, 24))) for _ in range(900)
    )
    return "".join(sentence + rng.choice(ends) for sentence in sentences)


def corpora():
    rng = random.Random(1)
    kana, han = ([chr(code) for code in range(*r)] for r in ((0x3042, 0x3094), (0x4E00, 0x5400)))
    logs = (
        f"12:{rng.randint(10, 59)}:{rng.randint(10, 59)} INFO worker-{rng.randint(1, 9)} "
        f"finished job {rng.randint(1000, 9999)} with status ok\n"
        for _ in range(900)
    )
    return {
        "prose": invented(rng, "etaoinshrdlucmfw", " ", [". ", ". ", ".\n\n"]),
        "chinese": invented(rng, han, "", "\u3002"),
        "japanese": invented(rng, kana * 30 + han, "", "\u3002"),
        "code": "".join(Path(module.__file__).read_text() for module in (gzip, random)),
        "logs": "".join(logs),
    }


@pytest.mark.parametrize("title", ["", "User guide\n\n"])
@pytest.mark.parametrize(
    ("size", "overlap", "sentences"), [(40, 0, 2), (150, 50, 2), (800, 0, 1), (3000, 500, 30)]
)
@pytest.mark.parametrize(("kind", "text"), corpora().items(), ids=corpora())
def test_agrees_with_the_true_positions(kind, text, size, overlap, sentences, title):
    rng, ends = random.Random(2), [m.end() for m in re.finditer(r"\. |\u3002|\n", text)]
    chunks = [(at, min(at + size, len(text))) for at in range(0, len(text), size - overlap)]
    labels, run, true = [], {}, []
    while len(labels) < 100:
        first = rng.randrange(len(ends) - sentences)
        quote = text[ends[first] : ends[first + sentences]].strip()
        if len(quote) < 30 or text.count(quote) > 1:
            continue
        start = text.index(quote)
        # White space is not matched, and code has much.
        inked = [at for at in range(start, start + len(quote)) if not text[at].isspace()]
        near = [c for c in chunks if c[0] < start + len(quote) and c[1] > start]
        found = [c for c in near if rng.random() < 0.6] + rng.sample(chunks, 4)
        rng.shuffle(found)
        true.append(sum(any(a <= at < b for a, b in found) for at in inked) / len(inked))
        run[f"{len(labels):03}"] = [title + text[a:b] for a, b in found]
        labels.append({"id": f"{len(labels):03}", "evidence": [quote]})
    rows = evaluate_retrieval(labels, run, metrics=["evidence_recall@99"]).per_query
    errors = [row.metrics["evidence_recall@99"] - t for row, t in zip(rows, true, strict=True)]
    assert sum(map(abs, errors)) / len(errors) < (0.06 if kind in ("code", "logs") else 0.025)


@pytest.fixture(scope="module")
def public_runs():
    corpus = {path.stem: path.read_bytes().decode() for path in (PUBLIC / "corpus").iterdir()}
    return {
        path.name.removesuffix(".json.gz"): {
            query: [corpus[name][start:end] for name, start, end in hits]
            for query, hits in json.loads(gzip.decompress(path.read_bytes())).items()
        }
        for path in (PUBLIC / "runs").iterdir()
    }


@needs_data
def test_public_reference_values(public_runs):
    for name, expected in json.loads((PUBLIC / "expected.json").read_text()).items():
        metrics = evaluate_retrieval(PUBLIC / "labels.jsonl", public_runs[name]).metrics
        assert {key: metrics[key] for key in expected} == pytest.approx(expected, abs=0.005)


@needs_data
def test_big_chunks_win_at_top_five_and_lose_at_equal_size(public_runs):
    configs = [{"name": name, "run": run} for name, run in public_runs.items()]
    top_five = compare_configs(PUBLIC / "labels.jsonl", configs, "evidence_recall@5")
    equal_size = compare_configs(PUBLIC / "labels.jsonl", configs)
    assert [config.name for config in top_five.configs] == ["size3200", "size800", "size200"]
    assert [config.name for config in equal_size.configs] == ["size800", "size3200", "size200"]
    assert equal_size.metric == "evidence_recall@4000c"
    assert top_five.configs[0].characters["5"] > 3 * top_five.configs[1].characters["5"]


LABELS = [
    {
        "id": "q1",
        "text": "How late, then?",
        "tags": ["Returns "],
        "evidence": [QUOTE, "Keep it, please."],
    },
    {
        "id": "q2",
        "text": "Which band?",
        "tags": ["returns", "wifi"],
        "evidence": ["It joins 2.4 GHz only."],
    },
    {"id": "q3", "text": "Who won?", "tags": [], "evidence": []},
]
MAIN = {"q1": [f"{QUOTE} Keep it, please."], "q2": ["It joins 2.4 GHz only."]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.jsonl", "".join(json.dumps(row) + "\n" for row in LABELS)),
        ("labels.json", LABELS),
        ("labels.yaml", {row["id"]: {k: v for k, v in row.items() if k != "id"} for row in LABELS}),
        (
            "labels.csv",
            f'ID,Question,Tags,Evidence\nq1,"How late, then?",Returns,{QUOTE}\n'
            'q1,,,"Keep it, please."\n'
            "q2,Which band?,returns|wifi,\"['It joins 2.4 GHz only.']\"\nq3,Who won?,,\n",
        ),
    ],
)
def test_labels_serve_as_queries_for_slices_gates_and_drops(tmp_path, name, content):
    path = write(tmp_path / name, content)
    run = MAIN | {"q1": ["Other.", "Keep it, please."]}
    for queries in (None, path):
        limit = {"evidence_complete@5[returns]": 0.1}
        result = evaluate_retrieval(path, run, baseline=MAIN, queries=queries, max_drop=limit)
        assert (result.skipped_queries, result.passed) == (["q3"], False)
        assert [(s.tag, s.queries) for s in result.slices] == [("Returns", 2), ("wifi", 1)]
        (worst,) = result.change[0].worst_queries
        moves = [(move.doc_id, move.before, move.after) for move in worst.moved]
        assert (worst.text, moves) == (
            "How late, then?",
            [(QUOTE, 1, None), ("Keep it, please.", 1, 2)],
        )
    assert generate_report(
        evaluate_retrieval(path, run), gates={"evidence_recall@1[wifi]": 1}
    ).passed


def test_lists_that_cannot_fill_a_size_are_reported_when_it_is_asked_for():
    assert evaluate_retrieval(LABELS, MAIN).warnings == []
    (warning,) = evaluate_retrieval(LABELS, MAIN, metrics=["evidence_recall@50c"]).warnings
    assert warning.code == "short_lists" and "1 of 2 queries" in warning.message


def test_qrels_with_a_column_of_evidence_stay_qrels():
    rows = [{"qid": "q", "docno": "a", "label": 1, "evidence": QUOTE}]
    assert evaluate_retrieval(rows, {"q": ["a"]}).metrics["ndcg@1"] == 1
    assert evaluate_retrieval({"q": {"evidence": 1}}, {"q": ["evidence"]}).metrics["ndcg@1"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": ["ndcg@10"]}, "ndcg@10 counts judged documents.*evidence_recall@10"),
        ({"metrics": ["recall@4000c"]}, "cannot be a size"),
        ({"metrics": ["evidence_recall@4k"]}, "size in characters such as 4000c"),
        ({"qrels": {"q1": ["a"]}, "metrics": ["evidence_recall@5"]}, "needs labels that quote"),
        ({"qrels": {"q1": ["a"]}, "metrics": ["hit_rate@9c"]}, "needs labels that quote"),
        ({"judged_only": True}, "judgedOnly"),
        ({"qrels": [LABELS[0], {"id": "q2", "evidense": ["x"]}]}, 'item 2: has no "evidence"'),
        ({"qrels": [{"id": "q1", "evidence": [" "]}]}, "a quote is empty"),
        ({"qrels": [{"id": "q1", "evidence": [{"qoute": "x"}]}]}, 'Did you mean "quote"'),
        ({"qrels": [{"id": "q1", "evidence": ["x" * 100_001]}]}, "limit of 100,000"),
        ({"qrels": LABELS[2:]}, "no query has evidence"),
        ({"run": {"q1": [{"id": "a"}]}}, "known as the text"),
        ({"run": {"q1": [7]}}, "a passage should be text"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_the_reason(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate_retrieval(**{"qrels": LABELS, "run": MAIN, **arguments})


def test_a_run_of_ids_is_refused_by_the_command(tmp_path):
    write(tmp_path / "labels.json", LABELS)
    write(tmp_path / "run", "q1 Q0 a 1 2.5 tag\n")
    done = evalsmith("retrieval", "labels.json", "run", cwd=tmp_path)
    assert done.returncode == 2 and "holds ids, but evidence labels" in done.stderr


MARKED_UP = (
    "Call **`open(path)`** first \u2014 see [the _files_ guide](https://example.com/a_(b)#c) "
    "&amp; its <kbd>FAQ</kbd>."
)


@pytest.mark.parametrize(
    ("quote", "passage"),
    [
        (MARKED_UP, "Call open(path) first - see the files guide & its FAQ."),
        ("Call open(path) first - see the files guide & its FAQ.", MARKED_UP),
        ("A well known fix is to restart it.", "A well-known fix is to re-\nstart it"),
        ("Sales for the year rose to 364", "Sales for the year rose to 364,840 units."),
        ("Sales for the year rose to 364,8", "Sales for the year rose to 364,840 units."),
        ("It sold 364,840 units.", "It sold 364 840 units."),
        ("It works down to **-5** degrees.", "It works down to \u22125 degrees."),
        ("Allow **10**-15 minutes.", "Allow 10\u201315 minutes."),
        ("=> {}", "Write () => {} for a function that does nothing."),
    ],
)
def test_markup_and_punctuation_do_not_matter(quote, passage):
    assert recall(quote, f"Before. {passage} After.") == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("It works down to -5 degrees.", "It works down to 5 degrees."),
        ("-5 degrees is the lower limit.", "5 degrees is the lower limit."),
        ("The daily dose is 2.5 mg for adults.", "The daily dose is 25 mg for adults."),
        ("Die Dosis ist 2,5 mg am Tag.", "Die Dosis ist 25 mg am Tag."),
        ("The daily dose is .5 mg for adults.", "The daily dose is 5 mg for adults."),
        ("The monthly fee is $5.", "The monthly fee is $5,000."),
        ("The report was signed by Ann.", "The report was signed by Anna."),
    ],
)
def test_a_sign_a_point_and_a_last_letter_do_matter(one, other):
    assert recall(one, other) == recall(other, one) == 0
    assert scores([one, other], [one])["evidence_complete@1"] == 0


@pytest.mark.parametrize("between", [" ", "\n", "\n\n"])
@pytest.mark.parametrize(
    "first", ["The Z9 screen is matte.", "The X200 battery is sealed.", "It weighs 30."]
)
def test_a_first_sentence_is_no_title(first, between):
    second = "Contact support to have it replaced under warranty."
    quote = f"The X100 battery is sealed. {second}"
    assert recall(quote, first + between + second) == 0
    assert recall(quote, f"X100 manual\n\n{second}") == recall(quote, second) > 0.6


def test_a_list_as_numpy_prints_it_is_a_list(tmp_path):
    cell = f"['Nothing of use.'\n '{QUOTE}']"
    rows = f'user_input,reference_contexts,retrieved_contexts\nq,"[\'{QUOTE}\']","{cell}"\n'
    path = write(tmp_path / "set.csv", rows)
    assert evaluate_retrieval(path, path).metrics["mrr"] == 0.5
    write(path, rows.replace("\n '", " ... '"))
    with pytest.raises(InputError, match="cut short"):
        evaluate_retrieval(path, path)


def test_any_mix_of_markup_numbers_and_scripts_is_scored_and_shown():
    rng = random.Random(1)
    parts = [
        *("](", "a/b", ")", "[", "<b>", "</b>", "<!--", "&amp;", "```py\n", "**", "-", "\u2212"),
        *("1", "20", ",", ".", ": ", "\n", "\n\n", " ", " ", "Word", "word", "\u00bd", "\u0130"),
        *("\u8fd4\u54c1" * 12, "\ud55c", "\u2122", "\u0301", "\u2705\ufe0f", "\ud835", "\x00"),
    ]
    labels, run = [], {}
    for query in map(str, range(400)):
        text = "".join(rng.choices(parts, k=40))
        start, *cuts = sorted(rng.sample(range(len(text) - 8), 4))
        labels.append({"id": query, "evidence": [f"{text[start : cuts[-1] + 5]}x", text[start:]]})
        run[query] = rng.sample([text[a:b] for a, b in pairwise([0, *cuts, len(text)])], 4)
    result = evaluate_retrieval(labels, run)
    assert all(0 <= score <= 1 for row in result.per_query for score in row.metrics.values())
    for detail in result.details(list(run)).values():
        for hit in detail.runs[0].hits:
            assert all(0 <= start < end <= len(hit.text) for start, end in hit.evidence)


@pytest.mark.parametrize(
    ("quote", "passage"),
    [
        ("the fee is $5", "Now the fee is $50 a year."),
        ("the fee is 5", "Note that the fee is 5.5 a year."),
        ("5 working days", "It reaches your card in 15 working days or less."),
        ("holds at most 50,000", "An export holds at most 500,000 rows."),
    ],
)
def test_a_quote_from_inside_a_sentence_is_not_found_in_a_longer_number(quote, passage):
    assert recall(quote, passage) == 0
