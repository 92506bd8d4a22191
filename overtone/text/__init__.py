"""Text encoding without padding, over Hugging Face BERT-family models."""
