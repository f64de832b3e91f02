"""What an explainer returns, with its text, tables and exports."""
