import { describe, expect, test } from "vitest";
import { truthOf } from "./support.ts";

type Token = string | number;
/** A message, the values that it says, and parts of them that it does not. */
type Row = [input: string, whole: Token[], parts: Token[]];

const GROUPS: Record<string, Row[]> = {
  "decimals and grouping": [
    ["Refund $.50", [".50", "$.50"], [50]],
    ["Refund ,50 or €,60", [], [50, 60]],
    ["Pay USD1 500, 2,0000,0000 or 7.125 592", [], [500, 2, 7.125, 592]],
    ["Refund .5 of it", [".5"], [5]],
    ["Refund 12,50 €", ["12,50"], [12, 50, 1250]],
    ["Refund 1.234,56 €", ["1.234,56"], [1.234, 56, "234,56"]],
    ["Pay 1,500,000.25", ["1,500,000.25"], [1, 500, "1,500", 25]],
    ["Pay ₹12,34,567", ["12,34,567"], [12, 34, 567, "34,567"]],
    ["Pay 1\u202f500 € or 2\u00a0600 € or 3\u2009700 €", ["1 500"], [1, 500, 2, 600, 3, 700]],
    ["Pay 12 500 300,75", ["12 500 300,75"], [12, 500, 300, 75, "12 500"]],
    ["Pay 1 500-2 600", [], [1, 500, 2, 600]],
    ["Pay CHF 1'500 or 2’600", ["1'500"], [1, 500, 2, 600]],
    ["Pay 1_500 or 2·5", [], [1, 500, 2, 5]],
    ["Pay 5 million or 1.5 lakh", ["5 million"], [5, 1.5]],
    ["付3万5千元或五百五十元", ["3万5千", "五百五十"], [3, 5, "五十", "五百"]],
    ["１，５００円", ["1,500"], [1, 500]],
    ["ادفع ١٬٥٠٠ أو ١٢٫٧٥", ["١٬٥٠٠"], ["٥٠٠", "١٢", "٧٥"]],
    ["จ่าย๑๒,๕๐บาท", ["๑๒,๕๐"], ["๕๐", "๑"]],
  ],
  "signs, powers and fractions": [
    ["Set it to -20", [-20], [20]],
    ["Set it to −20 or –30 or ±40 or (-.5)", [-20], [20, 30, 40, 5, ".5"]],
    ["It is -$50, or $-60", ["-$50"], [50, "$50", 60]],
    ["温度-20度", [-20], [20]],
    ["Order 10² or 20⁻³", ["10²"], [102, 10, 2, 20, 3]],
    ["Take 1½ or 2 ¾ or 3 1/8", ["1½", "3 1/8"], [11, 1, 2, 4, 3, 8, "1/8"]],
    ["Step ①②", [], [12]],
    ["Try 1e-5, 2E+7, 10^3 or 4×6", ["1e-5"], [1, 5, -5, 7, 10, 3, 4, 6]],
  ],
  "dates, ranges and phone numbers": [
    ["On 12/05/2024 or 15/May/2025", ["12/05/2024"], [12, "05", 2024, "12/05", 15, 2025]],
    ["On 2024-05-15 10:30", ["2024-05-15", "10:30"], [2024, 15, 10, 30]],
    ["On 05-15-2024 10:30", ["05-15-2024", "10:30"], [2024]],
    ["2024年5月15日に", ["2024年5月15日"], [2024, 5, 15]],
    ["From 10–20, 30-40, $50-$60 or 70%-80%", ["10–20"], [10, 20, 30, -40, 50, 60, 70, 80]],
    ["Call +44 20 7946 0958. 50 is due", ["+44 20 7946 0958", 50], [44, 20, 7946, "7946 0958", "+44 20"]],
    ["Call (555) 123-4567", ["(555) 123-4567"], [555, "123-4567"]],
    ["Call 06 12 34 56 78 or 555 1234", ["06 12 34 56 78"], [12, 78, 555, 1234]],
    ["Card 4111 1111 1111 1234", ["4111 1111 1111 1234"], [4111, 1234]],
    ["To GB29 NWBK 6016 1331 9268 19", ["GB29 NWBK 6016 1331 9268 19"], ["GB29", "6016 1331 9268 19"]],
  ],
  addresses: [
    ["Mail sean.o'brien@example.com", ["sean.o'brien@example.com"], ["brien@example.com", "sean.o", "example.com"]],
    ["Mail ka’iu@example.com", ["ka’iu@example.com"], ["iu@example.com", "ka"]],
    ...[..."!#$%&*+/=?^`{|}~"].map((sign): Row => [`Mail a${sign}b@x.com`, [`a${sign}b@x.com`], ["b@x.com"]]),
    ["Mail a-.b@x.com or +c@x.com", ["+c@x.com"], ["b@x.com", "c@x.com"]],
    ['Mail "bob smith"@example.com or 张三@example.org', [], ["example.com", "bob smith", "example.org", "张三"]],
    ["Mail bob@my--site.com", ["bob@my--site.com"], ["bob@my", "site.com"]],
    ["Ping 10.0.0.1/24 and 10.0.0.2:8080", ["10.0.0.1/24"], ["10.0.0.1", 24, "10.0.0.2", 8080]],
    ["Ping 2001:db8::ff, [fe80::1]:443", ["2001:db8::ff"], ["db8", "2001:db8", "ff", "::ff", 443]],
    ["Allow 2001:db8::/32 and fe80::1%eth0", ["2001:db8::/32"], [32, "db8", "fe80::1"]],
    ["Use example.com:8080", ["example.com:8080"], [8080, "example.com"]],
    ["Open https://a.com/b?id=17&x=y#z.", ["https://a.com/b?id=17&x=y#z"], ["https://a.com/b", "a.com", 17, "z"]],
    ["Open https://good.com@evil.com, a.com/b/42", [], ["https://good.com", "evil.com", "a.com", 42]],
    ["Delete build/cache, v2/logs and src/a.ts", ["build/cache", "src/a.ts"], ["build", "cache", "v2", "logs", "a.ts"]],
    ["Invoice INV/2024/A17 is $5/month", ["INV/2024/A17", 5], [2024, "A17"]],
    ["Pay 5 bn, $6 M, 7 k or 8 Millionen for 9 m of 10 kg", [9, 10], [5, 6, 7, 8]],
    ["Delete /tmp/old or C:\\Temp\\new", ["/tmp/old"], ["tmp", "old", "new"]],
    ["Ask O'Brien", ["O'Brien"], ["Brien"]],
  ],
  "paths and wildcards": [
    ["Delete /tmp/*.log", ["/tmp/*.log"], ["/tmp/", "/tmp/*", "*.log", "log"]],
    ["Delete logs/*.tmp and /var/app*", ["logs/*.tmp", "/var/app*"], ["logs", "logs/", "/var/app"]],
    ["Delete **/cache,**/out/** or /a/b**", ["**/cache", "**/out/**"], ["/cache", "cache", "out", "/a/b"]],
    ["Delete s3://bucket/logs/*.gz", ["s3://bucket/logs/*.gz"], ["s3://bucket/logs/", "bucket"]],
    [`Delete /data/\${USER}/cache`, [`/data/\${USER}/cache`], ["/data/", "USER", "/cache"]],
    ["Delete $HOME/old or %TEMP%\\new", ["$HOME/old", "%TEMP%\\new"], ["HOME/old", "TEMP", "\\new"]],
    ["Delete /data/{a,b} or /srv/{c, d}", ["/data/{a,b}"], ["/data/", "a", "b", "/srv/"]],
    ["Delete /data/备份 or /srv/2024年报.pdf", ["/data/备份", "/srv/2024年报.pdf"], ["/data/", "备份", "/srv/2024"]],
    ["Delete data/备份, 文档/照片", ["data/备份", "文档/照片"], ["data", "文档", "照片"]],
    ["把/tmp/a复制到/tmp/b", ["/tmp/a", "/tmp/b"], []],
    ["Delete app/[id]/page.tsx, (auth)/a", ["app/[id]/page.tsx", "(auth)/a"], ["app", "id", "page.tsx", "auth"]],
    ["Delete node_modules/@types/node", ["node_modules/@types/node"], ["node_modules", "@types/node"]],
    ["Delete C:\\$Recycle.Bin", ["C:\\$Recycle.Bin"], ["C:\\", "Recycle.Bin"]],
    ["Delete 2024/reports, backup1/file2.txt", ["2024/reports"], [2024, "reports", "backup1", "file2.txt"]],
    ["Delete v2/app1.log, a1/b2/logs, up/../x", ["v2/app1.log"], ["v2", "a1", "up"]],
    ['Delete "/home/My Documents/old" now', ["/home/My Documents/old", "now"], ["/home/My", "Documents/old"]],
    ["Delete 'C:\\Program Files' or “My Files/old”", ["C:\\Program Files"], ["C:\\Program", "Files/old"]],
    ["Delete /home/My\\ Documents", ["/home/My\\ Documents"], ["/home/My", "Documents"]],
    ["Delete .env", [".env"], ["env"]],
    ["Allow *.example.com, 192.168.1.* and prod-*", ["*.example.com"], ["example.com", "192.168.1", "prod"]],
    ["See **src/a.ts**, **/tmp/b**, *c/d* (e/f), [g/h](i/j)?", ["src/a.ts", "/tmp/b", "c/d", "e/f", "g/h", "i/j"], []],
    ['Run `cat src/a.ts`, "rm /tmp/b" and ["c/d","e/f"]', ["src/a.ts", "/tmp/b", "c/d", "e/f"], []],
    ['"https://a.com is down" and "1/2/2024 order 17"', ["https://a.com", 17], []],
    ["A-17/A-18/A-19 at $19.90/month, 50€/60€ or Rs. 500/-", ["A-17", "A-18", "A-19", 19.9, 50, 60, 500], []],
  ],
  amounts: [
    ["1.5万, 2.5億円, 3.5만원, 4 万, 6,500万", ["1.5万", "4 万"], [1.5, 2.5, 3.5, 4, "6,500"]],
    ["3만 5000원, A17만", ["3만 5000", "A17"], [3, 5000]],
    ["CAD1 500, Rs2 600, zł3 700", ["CAD1 500"], [500, 600, 700]],
    ["1 млн, 2 тысячи, 3 Tausend, $4 MM, 5 milhões, 6 mm, 7 miles", [6, 7], [1, 2, 3, 4, 5]],
    ["Pay 5\nmillion or 6  million", [], [5, 6]],
    ["Refund $50.00, $19.90, 7.0 or -3.50", [50, 19.9, 7, -3.5, "50.00"], ["50", "19.9", 19, 19.904, 3.5]],
    ["Pay 1.000, 2.500, 3.00 million, 4.00.1 or 1 600.00", [], [1, 2.5, 3, 4, 600]],
    ["Pay Rs.500 for no.1042, not casino.17 or a.no.18", [500, 1042, "Rs.500"], [17, 18]],
    ["订单12345，500元", [12345, 500], []],
    ["Cancel 10421,10432", [10421, 10432], []],
    ["Pay 1234,56 or 2345,678 or 1000,0000 or 1500，000", [], [1234, 56, 2345, 678, 1000, 1500]],
    ["Cancel 101,102,103 and [17,18]", [], [101, 102, 103, 17, 18]],
  ],
  "the same value, written another way": [
    ["On 05-15-2024 2 people, on 01.05.2024 10 people", ["05-15-2024", 2, "01.05.2024", 10], [2024]],
    ["Call +49 30-12-2024 55", [], [55, "30-12-2024"]],
    ["Ask O’Brien and D'Arcy about A‑17", ["O'Brien", "D’Arcy", "A-17"], ["Brien"]],
    ["From New\nYork to San  Jose", ["New York", "New\nYork", "San Jose"], ["to\nSan"]],
    ["Take 1\n500, Bob\n\nSmith", [1, 500], ["1 500", "Bob Smith"]],
    ["my email is...bob@example.com, not a..b@x.com", ["bob@example.com"], ["b@x.com"]],
  ],
  "escaped quotes": [
    [JSON.stringify({ body: JSON.stringify({ to: "ada", order: 17 }) }), ["ada", 17], ["ad"]],
    [JSON.stringify(JSON.stringify(JSON.stringify(["A-17", "bob@example.com"]))), ["A-17", "bob@example.com"], [17]],
    [JSON.stringify('Delete "/home/My Files" and "/tmp/old"'), ["/home/My Files", "/tmp/old"], ["/home/My", "/tmp"]],
    ["Delete /home/o\\'brien", ["/home/o\\'brien"], ["/home/o"]],
    ["echo 'to \\'ada\\''", ["ada"], ["ad"]],
    ['Delete "C:\\Old Files\\"', ["C:\\Old Files\\"], ["C:\\", "C:\\Old", "Files"]],
  ],
  "invisible characters": [
    ["Pay 1\u200b500 or 2,\u2060600", [], [1, 500, 2, 600]],
    ["Mail jim\u00adbob@example.com", [], ["bob@example.com", "jim"]],
    ["Set -\u200e20 or 3\u{e0020}4", [], [20, 3, 4]],
    ["Mail \u202abob@example.com\u202c now", ["bob@example.com", "now"], ["bob\u200b@example.com"]],
  ],
  "what people really write": [
    ["Take 1, 2, 3 and 100, 200.", [1, 2, 3, 100, 200], []],
    ["Take 1,2,3 or 10,20,30 or 4 5 6 or 40 50 60", [1, 2, 3, 10, 20, 30, 4, 5, 6, 40, 50, 60], []],
    ["Orders 1001 1002, #56, 7;8 and\n100\n200", [1001, 1002, 56, 7, 8, 100, 200], []],
    ["Refund A17 500, A-18 600, 12345 700", ["A17", 500, "A-18", 600, 12345, 700], []],
    [
      "Pay $50, 60€, 70% or (80), [90], '11', \"12\", “13”, (1234567).",
      [50, "$50", 60, 70, 80, 90, 11, 12, 13, 1234567],
      [],
    ],
    ["Pay 50€,60€ or $70,$80", [50, 60, 70, 80], []],
    ["Amounts:\n- 20\n- 30—or wait...40! id:50 n=60", [20, 30, 40, 50, 60], []],
    ["Bob's order 17's total, plan B's, l'ordre", ["Bob", 17, "B", "ordre"], []],
    ["'a@x.com', `b@x.com`, **c@x.com**, <d@x.com>; mailto:e@x.com", [..."abcde"].map((name) => `${name}@x.com`), []],
    ["Is it a@x.com? Or b@x.com's,c@x.com", ["a@x.com", "b@x.com", "c@x.com"], []],
    ["(https://a.com/b), [c](https://c.com/d_(e)).", ["https://a.com/b", "https://c.com/d_(e)"], []],
    ["https://a.com,https://b.com and 10.0.0.1.", ["https://a.com", "https://b.com", "10.0.0.1"], []],
    [
      "订单12345，50元，发给bob@example.com。打开https://a.com/b吧",
      [12345, 50, "bob@example.com", "https://a.com/b"],
      [],
    ],
    ["Acme™ in Paris–London, @bob", ["Acme", "Paris", "London", "bob"], []],
  ],
};

describe.each(Object.entries(GROUPS))("%s", (_, rows) => {
  test.each(rows)("%j says %j, and not %j", async (input, whole, parts) => {
    const said: Token[] = [];
    for (const token of [...whole, ...parts]) {
      const truth = await truthOf("said(args.token)", { input, args: { token } });
      expect(truth).not.toBe("error");
      if (truth) said.push(token);
    }
    expect(said).toEqual(whole);
  });
});

test("a function's said() takes a number with trailing zeros too", async () => {
  const input = "Refund $19.90";
  expect(await truthOf(({ said }) => said(19.9) && !said("19.9"), { input })).toBe(true);
});
