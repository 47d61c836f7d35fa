"""The error browser: single answers, with all that lies behind their grades."""
