"""Are a RAG pipeline's answers right and, where not, is retrieval or generation to blame?"""
