"""scikit-learn's text pipeline behind Starlette and Uvicorn. Usage: peer_server.py PICKLE"""

import pickle
import socket
import sys
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

pipeline = pickle.loads(Path(sys.argv[1]).read_bytes())
classes = pipeline.classes_.tolist()


async def predict(request):
    chances = pipeline.predict_proba((await request.json())["rows"])
    answers = [
        {"prediction": classes[row.argmax()], "probabilities": dict(zip(classes, row.tolist(), strict=True))}
        for row in chances
    ]
    return JSONResponse({"predictions": answers})


listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
print(f"http://127.0.0.1:{listener.getsockname()[1]}/", file=sys.stderr, flush=True)
app = Starlette(routes=[Route("/predict", predict, methods=["POST"])])
uvicorn.Server(uvicorn.Config(app, http="httptools", log_level="error", access_log=False)).run([listener])
