import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Insurance(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(*self.decide(event["data"]))

    def decide(self, delivery):
        if "distanceKm" not in delivery:
            return 422, {"error": "no distance to price"}
        quote = {"deliveryId": delivery["deliveryId"], "cents": round(20 * delivery["distanceKm"])}
        return 200, [{"type": "insurance.quoted", "data": quote}]

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Insurance).serve_forever()
