"""Real retrievers' results, passed in as they come.

Opt in with EVALSMITH_TEST_RETRIEVERS=1, after installing langchain-core, llama-index-core,
haystack-ai, qdrant-client, chromadb, elasticsearch, opensearch-py and deepeval. Every store is in
memory, and the two search clients talk to a loopback server that replays a saved response.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from evalsmith import evaluate_retrieval

pytestmark = [
    pytest.mark.skipif(os.environ.get("EVALSMITH_TEST_RETRIEVERS") != "1", reason="opt-in"),
    pytest.mark.filterwarnings("ignore"),
]

HITS = Path(__file__).parent / "hits"
QUESTIONS = json.loads((HITS / "llamaindex-dataset.json").read_text())
CORPUS, QUERIES = QUESTIONS["corpus"], QUESTIONS["queries"]
EVIDENCE = [{"id": q, "evidence": [CORPUS[d]]} for q, (d,) in QUESTIONS["relevant_docs"].items()]
WORDS = sorted({word for text in CORPUS.values() for word in text.split()})
NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "False",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "YES",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "NO",
    "ERROR_REPORTING": "NO",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
}


@pytest.fixture(autouse=True)
def quiet(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in NO_TELEMETRY.items():
        monkeypatch.setenv(name, value)


def embed(text):
    return [float(word in text.split()) for word in WORDS]


def assert_perfect(retrieve, **options):
    run = {"data": {query: retrieve(text) for query, text in QUERIES.items()}, "columns": None}
    for labels in (HITS / "qrels.json", EVIDENCE):
        result = evaluate_retrieval(labels, run | options)
        assert (result.metrics["mrr"], result.warnings) == (1, [])


def test_langchain():
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import InMemoryVectorStore

    class Words(Embeddings):
        def embed_documents(self, texts):
            return list(map(embed, texts))

        def embed_query(self, text):
            return embed(text)

    store = InMemoryVectorStore(Words())
    store.add_texts(CORPUS.values(), [{"source": name} for name in CORPUS], ids=list(CORPUS))
    assert_perfect(store.as_retriever().invoke)
    assert_perfect(store.similarity_search_with_score, columns={"doc": "metadata.source"})


def test_llamaindex():
    from llama_index.core import VectorStoreIndex
    from llama_index.core.embeddings import MockEmbedding
    from llama_index.core.schema import QueryBundle, TextNode

    nodes = [
        TextNode(id_=name, text=text, embedding=embed(text), metadata={"source": name})
        for name, text in CORPUS.items()
    ]
    retriever = VectorStoreIndex(nodes, embed_model=MockEmbedding(len(WORDS))).as_retriever()

    def retrieve(text):
        return retriever.retrieve(QueryBundle(text, embedding=embed(text)))

    assert_perfect(retrieve)
    assert_perfect(retrieve, columns={"doc": "metadata.source"})


def test_haystack():
    from haystack import Document
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore

    store = InMemoryDocumentStore()
    store.write_documents(
        [Document(id=n, content=t, meta={"source": n}) for n, t in CORPUS.items()]
    )
    retriever = InMemoryBM25Retriever(store)
    assert_perfect(retriever.run)
    assert_perfect(lambda text: retriever.run(text)["documents"], columns={"doc": "meta.source"})


@pytest.mark.parametrize("distance", ["Cosine", "Euclid"])
def test_qdrant(distance):
    from qdrant_client import QdrantClient, models

    client = QdrantClient(":memory:")
    client.create_collection("docs", models.VectorParams(size=len(WORDS), distance=distance))
    points = [
        models.PointStruct(id=at, vector=embed(text), payload={"doc_id": name, "text": text})
        for at, (name, text) in enumerate(CORPUS.items())
    ]
    client.upsert("docs", points)
    columns = {"doc": "payload.doc_id"}
    assert_perfect(lambda text: client.query_points("docs", embed(text)), columns=columns)
    assert_perfect(
        lambda text: client.query_points("docs", embed(text)).points,
        columns=columns,
        orderBy="distance" if distance == "Euclid" else None,
    )


def test_chroma():
    import chromadb

    client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection("docs", embedding_function=None)
    texts, sources = list(CORPUS.values()), [{"source": name} for name in CORPUS]
    collection.add(list(CORPUS), list(map(embed, texts)), sources, texts)
    assert_perfect(lambda text: collection.query([embed(text)]))
    assert_perfect(lambda text: collection.query([embed(text)]), columns={"doc": "metadata.source"})


def test_elasticsearch_and_opensearch():
    from elasticsearch import Elasticsearch
    from opensearchpy import OpenSearch

    saved = json.loads((HITS / "elasticsearch.json").read_text())
    responses = {text: json.dumps(saved[query]).encode() for query, text in QUERIES.items()}

    class Replay(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-Elastic-Product", "Elasticsearch")
            self.end_headers()
            self.wfile.write(responses[request["query"]["match"]["text"]])

    with HTTPServer(("127.0.0.1", 0), Replay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for client in (Elasticsearch(address), OpenSearch(address)):
            assert_perfect(
                lambda text, client=client: client.search(
                    index="i", body={"query": {"match": {"text": text}}}
                )
            )
        server.shutdown()


def test_deepeval():
    from deepeval.dataset import EvaluationDataset, Golden
    from deepeval.test_case import LLMTestCase

    rows = json.loads((HITS / "deepeval.json").read_text())
    cases = [LLMTestCase(**{k: v for k, v in row.items() if k != "source_file"}) for row in rows]
    goldens = EvaluationDataset(goldens=[Golden(**row) for row in rows])
    for data in (cases, goldens, *(goldens.save_as(kind, kind) for kind in ("json", "csv"))):
        assert evaluate_retrieval(data, data).metrics["evidence_recall@1"] == 1
