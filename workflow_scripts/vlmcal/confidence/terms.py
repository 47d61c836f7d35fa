"""The twelve terms of the `linguistic` strategy: Table 6 of the medical paper."""

TERMS = {
    "almost certain": 0.95,
    "highly likely": 0.90,
    "very good chance": 0.85,
    "probable": 0.75,
    "likely": 0.70,
    "better than even": 0.60,
    "about even": 0.50,
    "unlikely": 0.30,
    "improbable": 0.20,
    "very good chance not": 0.15,
    "highly unlikely": 0.10,
    "almost certainly not": 0.05,
}
