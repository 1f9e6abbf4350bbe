"""The values that options can take."""

from enum import StrEnum


class Method(StrEnum):
    COMMITTEE = "committee"
    SELF_LEARNING = "self-learning"
    DEBIASED = "debiased"


class Format(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    XLSX = "xlsx"
    PARQUET = "parquet"
