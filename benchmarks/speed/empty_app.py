"""The least that FastAPI can do for a request."""

from fastapi import FastAPI

app = FastAPI()


@app.post("/")
async def nothing():
    return {}
