import { expect, test } from "vitest";
import { Callers, networkOf } from "./callers.js";

test.each([
  ["192.0.2.7", "192.0.2.7"],
  ["::ffff:192.0.2.7", "192.0.2.7"],
  ["2001:db8:1:2:3:4:5:6", "2001:db8:1:2::/64"],
  ["2001:db8:1:2::9", "2001:db8:1:2::/64"],
  ["2001:db8::3:4:5:6:7", "2001:db8:0:3::/64"],
  ["2001:db8::", "2001:db8:0:0::/64"],
  ["2001:0DB8:1:2:0:0:0:9", "2001:db8:1:2::/64"],
  ["::FFFF:c000:207", "192.0.2.7"],
  ["fe80::1%lo", "fe80:0:0:0::/64"],
  ["fe80::1%eth0.7", "fe80:0:0:0::/64"],
  ["::1", "0:0:0:0::/64"],
  ["::192.0.2.7", "192.0.2.7"],
  ["::ffff:0:192.0.2.7", "192.0.2.7"],
  ["64:ff9b::192.0.2.7", "192.0.2.7"],
  ["64:FF9B:0:0:0:0:c000:208", "192.0.2.8"],
  ["64:ff9b:1::192.0.2.7", "64:ff9b:1::c000:207"],
  ["64:ff9b:1:0:c0:2:700:0", "64:ff9b:1:0:c0:2:700:0"],
  // Teredo, through two servers and from two ports.
  ["2001:0:4136:e378:8000:63bf:3fff:fdd2", "192.0.2.45"],
  ["2001:0:c633:6401:0:1234:3fff:fdd2", "192.0.2.45"],
  // 6to4 gives one IPv4 address 65,536 networks.
  ["2002:c000:207:1::1", "192.0.2.7"],
  ["2002:c000:207:ffff::1", "192.0.2.7"],
  // A subscriber can choose last bits that look like an IPv4 address.
  ["2001:db8:1:2:0:5efe:192.0.2.7", "2001:db8:1:2::/64"],
])("%s counts as %s", (address, network) => {
  expect(networkOf(address)).toBe(network);
});

test.each([
  ["192.0.2.7:50001", "192.0.2.7", 0],
  ["[2001:db8:7::1]:443", "2001:db8:7:0::/64", 0],
  ["[2001:db8:7::1]", "2001:db8:7:0::/64", 0],
  ["2001:db8:7::1", "2001:db8:7:0::/64", 0],
  ["2001:db8:7:0:0:0:0:1:443", "2001:db8:7:0::/64", 0],
  ["198.51.100.1, 192.0.2.7:1, 10.0.0.2:2, [fd00::2]:3", "192.0.2.7", 0],
  ["192.0.2.7, unknown:80", "10.0.0.1", 1],
])("from a trusted proxy, X-Forwarded-For: %s counts as %s", (forwarded, value, warnings) => {
  const errors = [];
  const callers = new Callers({
    trustProxy: ["10.0.0.0/8", "fd00::/8"],
    onError: (error) => errors.push(error),
  });
  const request = { socket: { remoteAddress: "10.0.0.1" }, headers: { "x-forwarded-for": forwarded } };
  expect(callers.identify(request)).toEqual({ kind: "address", value });
  expect(errors).toHaveLength(warnings);
});
