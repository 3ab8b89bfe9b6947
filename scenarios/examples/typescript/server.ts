// Serves the handler for `parley work --url`. A route of any web framework would do as well.

import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

import { handle, type Turn } from "./carts.js";

const server = createServer(async (request, response) => {
  try {
    const answer = handle((await json(request)) as Turn);
    response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify(answer));
  } catch (error) {
    // The message comes again, with this as its last failure.
    response.writeHead(500).end(String(error));
  }
});

server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
