"""A LangChain pipeline over the starter's documents, with MiniLM's embeddings."""

from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from langchain_classic.chains import create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.embeddings import Embeddings
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langchain_text_splitters import RecursiveCharacterTextSplitter
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
CHUNK_SIZE = 130
PROMPT = "Quote the first passage, and cite it.\n\n{context}"


class MiniLM(Embeddings):
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))

    def embed_query(self, text):
        tokens = self.tokenizer.encode(text)
        ids, mask = np.array([tokens.ids]), np.array([tokens.attention_mask])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        return self.session.run(None, inputs)[0][mask == 1].mean(axis=0).tolist()


texts = [path.read_text() for path in sorted(Path("docs").glob("*.md"))]
chunks = RecursiveCharacterTextSplitter(chunk_size=CHUNK_SIZE, chunk_overlap=0).create_documents(
    texts
)
retriever = InMemoryVectorStore.from_documents(chunks, MiniLM()).as_retriever(
    search_kwargs={"k": 3}
)
prompt = ChatPromptTemplate([("system", PROMPT), ("user", "{input}")])
writer = create_stuff_documents_chain(ChatOpenAI(model="scripted"), prompt, document_separator="|")
chain = create_retrieval_chain(retriever, writer)


def ask(query):
    return chain.invoke({"input": query})
