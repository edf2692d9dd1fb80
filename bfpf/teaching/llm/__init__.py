"""An LLM as the teacher, through any OpenAI-compatible server."""
